#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/kubernetes/job.hpp"
#include "steps/kubernetes/nodes.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

bool needs_plugin(const Params& params) { return params.text("device_plugin") != "none"; }

// A node goes on offering its GPUs for a while after its plugin has died, and no pod can then start on them.
Names nodes_with_ready_plugin(Procedure& procedure) {
  const Pattern wanted =
      procedure.need(Pattern::compile(procedure.params().text("device_plugin")), "Mend `device_plugin`.");
  const Call daemons = listing("daemonsets.apps", "", "", {"metadata.name", "metadata.namespace", "spec.selector"});
  std::vector<Call> calls;
  for (const Value& set :
       objects_in(procedure, ask(procedure, "daemons", Effect::read, daemons), "list the DaemonSets")) {
    if (!wanted.found_in(name_of(set))) continue;
    const std::string selector = selector_of(at(set, "spec.selector.matchLabels"));
    calls.push_back(listing("pods", namespace_of(set), selector, pod_state_fields()));
  }
  Names nodes;
  for (const Reply& reply : ask_all(procedure, "plugins", Effect::read, calls))
    for (const Value& pod : objects_in(procedure, reply, "list the device plugin's pods"))
      if (wanted.found_in(controller_of(pod)["name"].text()) && is_running(pod) &&
          !condition_of(pod, "Ready").is_null())
        nodes.push_back(node_of(pod));
  return nodes;
}

// Empty when it takes jobs.
std::string fault_of(const Value* node, const Names& with_plugin, const Params& params) {
  if (node == nullptr) return "not in the cluster";
  if (condition_of(*node, "Ready").is_null()) return "NotReady";
  if (is_cordoned(*node)) {
    const std::string& reason = annotation_of(*node, kCordonMark);
    return reason.empty() ? "cordoned by someone else" : fmt::format("cordoned (reason: {})", printable(reason));
  }
  for (const Value& taint : at(*node, "spec.taints").items())
    if (const std::string& key = taint["key"].text(); key.starts_with("node.kubernetes.io/"))
      return "tainted " + printable(key);
  const std::int64_t gpus = allocatable_gpus(*node);
  if (params.has("gpus") ? gpus != params.integer("gpus") : gpus == 0)
    return fmt::format("{} allocatable GPUs{}", gpus, params.has("gpus") ? ", not " + params.text("gpus") : "");
  if (needs_plugin(params) && !has(with_plugin, name_of(*node)))
    return fmt::format("no ready pod of a DaemonSet that matches {}", params.text("device_plugin"));
  return "";
}

Names awaiting_opening(const Value::List& nodes, const Params& params) {
  Names names = node_names_in(params);
  std::erase_if(names, [&](const std::string& name) {
    const Value* node = find_node(nodes, name);
    return node == nullptr || !is_cordoned_for(*node, params.text("resume_reason"));
  });
  return names;
}

// Such a node will not come up by itself, so waiting for it would only add to the downtime.
void refuse_quarantined_nodes(Procedure& procedure, const Value::List& nodes, const Names& expected) {
  Names quarantined;
  for (const Value& node : nodes)
    if (has(expected, name_of(node)) && is_quarantined(node)) quarantined.push_back(name_of(node));
  if (!quarantined.empty())
    procedure.fail(fmt::format("{} is included, but still quarantined in Kubernetes", fold_nodes(quarantined)),
                   "`migrate reinstate` it if it is repaired, or else `migrate quarantine` it again.");
}

// An exclusion is the runbook's own, and the cluster knows nothing of it.
void warn_of_untested_nodes(Procedure& procedure, const Value::List& nodes, const Names& expected) {
  Names others;
  for (const Value& node : nodes)
    if (!has(expected, name_of(node)) && has_gpus(node) && !is_cordoned(node)) others.push_back(name_of(node));
  if (others.empty() ||
      std::cmp_less_equal(procedure.context().excluded_nodes, std::ranges::count_if(nodes, is_quarantined)))
    return;
  procedure.report(Severity::warning,
                   fmt::format("some nodes are excluded, and Kubernetes also gives jobs to {}", fold_nodes(others)),
                   "To keep jobs off an excluded node: migrate quarantine HOSTS --reason WHY");
}

void open_nodes(Procedure& procedure) {
  const Params& params = procedure.params();
  const Names expected = node_names_in(params);
  Value::List nodes = read_nodes(procedure);
  refuse_quarantined_nodes(procedure, nodes, expected);
  warn_of_untested_nodes(procedure, nodes, expected);
  patch_nodes(procedure, "uncordon", awaiting_opening(nodes, params), uncordoning());

  const Time deadline = procedure.now() + params.duration("wait");
  std::map<std::string, Names> faults;
  while (true) {
    const Names with_plugin = needs_plugin(params) ? nodes_with_ready_plugin(procedure) : Names{};
    faults.clear();
    for (const std::string& name : expected)
      if (std::string fault = fault_of(find_node(nodes, name), with_plugin, params); !fault.empty())
        faults[fault].push_back(name);
    if (faults.empty() || !procedure.wait_until(deadline)) break;
    nodes = read_nodes(procedure);
  }
  for (const auto& [fault, names] : faults)
    procedure.report(
        Severity::error, fmt::format("{}: {}", fold_nodes(names), fault),
        "See `kubectl describe node`. Mend the nodes, or `migrate quarantine` them. A node of another name "
        "needs the variable kubernetes_name, and a plugin of another name `device_plugin`.");
  procedure.stop_if_failed();
  procedure.measure("ready_nodes", static_cast<double>(expected.size()));
  for (const std::string& name : expected)
    procedure.measure("gpus", static_cast<double>(allocatable_gpus(*find_node(nodes, name))), name);
}

void close_again(Procedure& procedure) {
  Names opened;
  for (const Value::List& then : nodes_first_read(procedure))
    append(opened, awaiting_opening(then, procedure.params()));
  if (opened.empty()) return;
  Names open;
  for (const Value& node : read_nodes(procedure))
    if (has(opened, name_of(node)) && !is_cordoned(node)) open.push_back(name_of(node));
  patch_nodes(procedure, "cordon", open, cordoning(procedure.params().text("resume_reason")));
}

std::optional<Error> check(const Params& params) {
  const auto pattern = Pattern::compile(params.text("device_plugin"));
  return pattern ? std::nullopt : std::optional(Error{"'device_plugin': " + pattern.error().message});
}

}  // namespace

Kind kubernetes_ready_kind() {
  std::vector<ParamSpec> params = cluster_params();
  append(params,
         {nodes_param("the nodes expected", true),
          {.name = "gpus", .type = ParamType::integer, .help = "allocatable GPUs on each node; else at least one"},
          {.name = "device_plugin",
           .help = "a regular expression for its DaemonSet's name, or none",
           .fallback = "(nvidia|gpu|amdgpu).*device-plugin|nvdp"},
          {.name = "resume_reason",
           .help = "nodes that migrate cordoned with this reason are uncordoned; any other cordon is a fault",
           .fallback = kDrainReason},
          wait_param("how long nodes get to become ready", "5m")});
  return {.name = "kubernetes.ready",
          .summary =
              "Opens the nodes that migrate closed, and proves that each is Ready, offers its GPUs and runs the device "
              "plugin",
          .effect = Effect::idempotent,
          .params = params,
          .metrics = {{.name = "ready_nodes", .better = Better::higher, .help = "nodes that take jobs"},
                      {.name = "gpus", .better = Better::higher, .help = "each node's allocatable GPUs"}},
          .tested_against = kTestedAgainst,
          .next = follow<open_nodes>,
          .undo = follow<close_again>,
          .check = check,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
