#include "steps/kubernetes/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/kubernetes/tree.hpp"

namespace migrate::steps::kubernetes {
namespace {

// GPUs, EFA and RDMA adapters: the resources whose names have a domain.
std::map<std::string, std::int64_t> devices_of(const Value& pod) {
  std::map<std::string, std::int64_t> devices;
  for (const Value& container : at(pod, "spec.containers").items())
    for (const auto& [name, amount] : at(container, "resources.limits").entries())
      if (contains(name, "/")) devices[name] += parse_integer(amount.text()).value_or(1);
  return devices;
}

bool meets(const Value& label, const Value& requirement) {
  const std::string& test = requirement["operator"].text();
  const Names values = requirement["values"].texts();
  if (test == "Exists" || test == "DoesNotExist") return label.is_null() == (test == "DoesNotExist");
  if (test == "In" || test == "NotIn") return (!label.is_null() && has(values, label.text())) == (test == "In");
  const auto own = parse_integer(label.text());
  const auto bound = values.empty() ? std::nullopt : parse_integer(values.front());
  return own && bound && (test == "Gt" ? *own > *bound : *own < *bound);
}

bool meets_term(const Value& node, const Value& term) {
  const auto label_meets = [&](const Value& one) { return meets(node["metadata"]["labels"][one["key"].text()], one); };
  const auto name_meets = [&](const Value& one) { return meets(name_of(node), one); };
  return std::ranges::all_of(term["matchExpressions"].items(), label_meets) &&
         std::ranges::all_of(term["matchFields"].items(), name_meets);
}

bool tolerates(const Value& pod, const Value& taint) {
  return std::ranges::any_of(at(pod, "spec.tolerations").items(), [&](const Value& toleration) {
    const auto fits = [&](const char* key) { return toleration[key].text().empty() || toleration[key] == taint[key]; };
    return fits("key") && fits("effect") &&
           (toleration["operator"].text() == "Exists" || toleration["value"].text() == taint["value"].text());
  });
}

// Completes "N nodes ...". Empty when the pod fits.
std::string obstacle_on(const Value& node, const Value& pod) {
  const Value& spec = pod["spec"];
  if (!spec["nodeName"].is_null() && spec["nodeName"].text() != name_of(node))
    return "are not " + spec["nodeName"].text();
  const auto devices = devices_of(pod);
  for (const auto& [name, count] : devices) {
    const std::string& offered = at(node, "status.allocatable")[name].text();
    // A quantity such as 1k is more than any pod asks for.
    if (offered.empty() || parse_integer(offered).value_or(count) < count)
      return fmt::format("offer fewer than {} of {}", count, name);
  }
  for (const auto& [key, value] : spec["nodeSelector"].entries())
    if (node["metadata"]["labels"][key] != value) return fmt::format("lack the label {}={}", key, value.text());
  const auto& terms =
      at(spec, "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms").items();
  if (!terms.empty() && std::ranges::none_of(terms, [&](const Value& term) { return meets_term(node, term); }))
    return "do not meet its affinity " + excerpt_of(to_json(terms));
  for (const Value& taint : at(node, "spec.taints").items()) {
    const std::string& key = taint["key"].text();
    // Admission may add the toleration for a device that a pod asks for.
    const bool passes = key.starts_with("node.kubernetes.io/") || devices.contains(key);
    if (!passes && taint["effect"].text() != "PreferNoSchedule" && !tolerates(pod, taint))
      return "have the taint " + key;
  }
  return "";
}

}  // namespace

std::optional<std::string> why_no_node_fits(const Value& pod, const Value::List& nodes) {
  std::map<std::string, std::size_t> obstacles;
  for (const Value& node : nodes) {
    const std::string obstacle = obstacle_on(node, pod);
    if (obstacle.empty()) return std::nullopt;
    ++obstacles[obstacle];
  }
  Names parts;
  for (const auto& [obstacle, count] : obstacles)
    parts.push_back(fmt::format("{} of {} nodes {}", count, nodes.size(), printable(obstacle)));
  return nodes.empty() ? "the cluster has no nodes" : join(parts, "; ");
}

}  // namespace migrate::steps::kubernetes
