#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/kubernetes/job.hpp"
#include "steps/kubernetes/nodes.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

const std::string kOthersCordonMark = "migrate/cordoned-before";

bool is_cordoned_by_others(const Value& node) {
  return is_quarantined(node) ? !annotation_of(node, kOthersCordonMark).empty()
                              : is_cordoned(node) && annotation_of(node, kCordonMark).empty();
}

Value setting_aside(const Value& node, const std::string& cause) {
  const Value patch = cordoning(std::string(kQuarantineMark) + excerpt_of(cause, 1000));
  return is_cordoned_by_others(node) ? merged(patch, annotating(kOthersCordonMark, "true")) : patch;
}

// Null for a node that is not quarantined.
Value lifting(Procedure& procedure, const Value& node) {
  const Params& params = procedure.params();
  if (!is_quarantined(node)) return {};
  if (is_cordoned_by_others(node)) {
    procedure.report(Severity::warning,
                     fmt::format("{} stays cordoned for a reason that is not migrate's", name_of(node)),
                     "Uncordon it with kubectl once that is settled too.");
    return nested({"metadata", "annotations"}, Value::Map{{kCordonMark, {}}, {kOthersCordonMark, {}}});
  }
  if (params.text("action") == "hand_over") return cordoning(params.text("resume_reason"));
  if (condition_of(node, "Ready").is_null())
    procedure.fail(fmt::format("{} is NotReady, so it stays cordoned", name_of(node)), "Start the kubelet there.");
  return uncordoning();
}

void act(Procedure& procedure) {
  const Params& params = procedure.params();
  const bool is_draining = params.text("action") == "drain";
  const Value::List before = read_nodes(procedure);
  Names names;
  for (const auto& [name, cause] : params.value("nodes").entries()) {
    const Value* node = find_node(before, name);
    if (node == nullptr)
      procedure.fail(fmt::format("Kubernetes has no node {}", name),
                     "Give the host its name there as the variable kubernetes_name.");
    const Value patch = is_draining ? setting_aside(*node, cause.text()) : lifting(procedure, *node);
    if (!patch.is_null()) patch_nodes(procedure, "patch", {name}, patch);
    names.push_back(name);
  }
  for (const Value& node : read_nodes(procedure)) {
    if (!has(names, name_of(node))) continue;
    const std::string& reason = annotation_of(node, kCordonMark);
    procedure.measure("state",
                      !is_cordoned(node) ? "schedulable"
                      : reason.empty()   ? "cordoned"
                                         : fmt::format("cordoned ({})", printable(reason)),
                      name_of(node));
  }
  const Value::List busy = is_draining ? gpu_pods_on(procedure, names) : Value::List{};
  if (!busy.empty())
    procedure.report(Severity::warning, "no new pod starts there, but these still run: " + listed(busy),
                     "Let them end, or delete them, before the node is repaired.");
}

}  // namespace

Kind kubernetes_quarantine_kind() {
  std::vector<ParamSpec> params = cluster_params();
  append(params, {{"nodes", ParamType::map, "each node's name in Kubernetes, and its cause", true},
                  {.name = "action",
                   .help = "cordon them; uncordon them; or leave them cordoned, for kubernetes.ready to open",
                   .fallback = "drain",
                   .choices = {"drain", "resume", "hand_over"}},
                  {.name = "resume_reason", .help = "that of the kubernetes.ready step", .fallback = kDrainReason}});
  return {.name = "kubernetes.quarantine",
          .summary = "Cordons bad nodes with their cause, or lifts that. `migrate quarantine` and `reinstate` run it",
          .effect = Effect::idempotent,
          .params = params,
          .metrics = {{.name = "state", .help = "each node's state afterwards, with its reason"}},
          .tested_against = kTestedAgainst,
          .next = follow<act>,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
