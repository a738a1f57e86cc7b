#include "steps/kubernetes/pods.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::kubernetes {
namespace {

const std::string& phase_of(const Value& pod) { return at(pod, "status.phase").text(); }

std::int64_t gpus_in(const Value& container) { return gpus_among(at(container, "resources.limits")); }

Value::List states_of(const Value& pod) {
  Value::List states;
  for (const char* list : {"initContainerStatuses", "containerStatuses"})
    for (const Value& status : pod["status"][list].items()) states.push_back(status["state"]);
  return states;
}

}  // namespace

const Words& pod_state_fields() {
  static const Words fields{"metadata.name",
                            "metadata.namespace",
                            "metadata.uid",
                            "metadata.labels",
                            "metadata.deletionTimestamp",
                            "metadata.ownerReferences",
                            "spec.nodeName",
                            "spec.containers.name",
                            "spec.containers.image",
                            "spec.containers.resources.limits",
                            "status.phase",
                            "status.conditions.type",
                            "status.conditions.status",
                            "status.conditions.message",
                            "status.containerStatuses.state",
                            "status.initContainerStatuses.state"};
  return fields;
}

const Words& pod_detail_fields() {
  static const Words fields = [] {
    Words all = pod_state_fields();
    append(all, {"spec.containers", "spec.volumes", "spec.terminationGracePeriodSeconds"});
    return all;
  }();
  return fields;
}

bool is_running(const Value& pod) {
  return phase_of(pod) == "Running" && at(pod, "metadata.deletionTimestamp").is_null();
}

bool is_live(const Value& pod) { return phase_of(pod) != "Succeeded" && phase_of(pod) != "Failed"; }

const std::string& node_of(const Value& pod) { return at(pod, "spec.nodeName").text(); }

bool is_a_daemon(const Value& pod) {
  const std::string& owner = controller_of(pod)["kind"].text();
  return owner == "DaemonSet" || owner == "Node";
}

std::int64_t gpus_among(const Value& resources) {
  static const Pattern gpu(R"(/(gpu(\.shared)?|mig-.*)\z)");
  std::int64_t count = 0;
  for (const auto& [name, amount] : resources.entries())
    if (gpu.found_in(name)) count += parse_integer(amount.text()).value_or(0);
  return count;
}

std::int64_t gpus_of(const Value& pod) {
  std::int64_t count = 0;
  for (const Value& container : at(pod, "spec.containers").items()) count += gpus_in(container);
  return count;
}

const Value& trainer_in(const Value& pod) {
  static const Value none;
  const auto& containers = at(pod, "spec.containers").items();
  return containers.empty() ? none : *std::ranges::max_element(containers, {}, gpus_in);
}

std::string command_line_of(const Value& container) {
  Words words = container["command"].texts();
  append(words, container["args"].texts());
  return join(words, " ");
}

std::optional<std::string> why_stuck(const Value& pod) {
  static const Names reasons{"ImagePullBackOff",     "ErrImagePull",     "ErrImageNeverPull",
                             "InvalidImageName",     "CrashLoopBackOff", "CreateContainerConfigError",
                             "CreateContainerError", "RunContainerError"};
  for (const Value& state : states_of(pod)) {
    const Value& waiting = state["waiting"];
    if (!has(reasons, waiting["reason"].text())) continue;
    return waiting["reason"].text() +
           (waiting["message"].is_null() ? "" : ": " + excerpt_of(waiting["message"].text()));
  }
  return std::nullopt;
}

std::string describe_pod(const Value& pod) {
  const std::string start = "pod " + name_of(pod);
  if (const auto stuck = why_stuck(pod)) {
    const std::string image = contains(*stuck, "Image") ? ", with the image " + trainer_in(pod)["image"].text() : "";
    return fmt::format("{} is in {}{}", start, *stuck, printable(image));
  }
  for (const Value& state : states_of(pod))
    if (const Value& end = state["terminated"]; phase_of(pod) == "Failed" && parse_integer(end["exitCode"].text()) > 0)
      return fmt::format("{} exited with {} ({})", start, end["exitCode"].text(), printable(end["reason"].text()));
  for (const Value& condition : at(pod, "status.conditions").items())
    if (condition["type"].text() == "PodScheduled" && condition["status"].text() != "True")
      return fmt::format("{} has no node: {}", start, excerpt_of(condition["message"].text()));
  const bool is_ending = is_live(pod) && !at(pod, "metadata.deletionTimestamp").is_null();
  return fmt::format("{} is {}", start, is_ending ? "Terminating" : printable(phase_of(pod)));
}

std::string last_lines_of(Procedure& procedure, const Value& pod, Until until) {
  constexpr std::size_t kLines = 8;
  Words words{"logs", fmt::format("--tail={}", kLines), "--namespace=" + namespace_of(pod),
              "--container=" + trainer_in(pod)["name"].text()};
  if (until == Until::its_end) words.emplace_back("--follow");
  append(words, {"--", name_of(pod)});
  const Reply reply = ask(procedure, "last-lines", Effect::read, {.words = std::move(words)});
  const auto lines = split_lines(trim(reply.text));
  std::string quoted;
  for (std::size_t index = lines.size() - std::min(lines.size(), kLines); index < lines.size(); ++index)
    quoted += "\n  " + excerpt_of(lines[index], 200);
  return quoted.empty() ? "" : "\nIts log ends:" + quoted;
}

Value::List pods_on(Procedure& procedure, const Names& nodes) {
  Value::List pods = objects_in(
      procedure, ask(procedure, "pods", Effect::read, listing("pods", "", "", pod_state_fields())), "list the pods");
  std::erase_if(pods, [&](const Value& pod) { return !is_live(pod) || is_a_daemon(pod) || !has(nodes, node_of(pod)); });
  return pods;
}

Value::List gpu_pods_on(Procedure& procedure, const Names& nodes) {
  Value::List pods = pods_on(procedure, nodes);
  std::erase_if(pods, [](const Value& pod) { return gpus_of(pod) == 0; });
  return pods;
}

std::string listed(const Value::List& pods) {
  Names names;
  for (const Value& pod : pods)
    names.push_back(fmt::format("{}/{} on {}", namespace_of(pod), name_of(pod), node_of(pod)));
  return first_few(names);
}

}  // namespace migrate::steps::kubernetes
