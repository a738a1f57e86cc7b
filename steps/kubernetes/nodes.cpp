#include "steps/kubernetes/nodes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "inventory/node_set.hpp"
#include "steps/kubernetes/pods.hpp"
#include "steps/kubernetes/scheduler.hpp"

namespace migrate::steps::kubernetes {

Value::List read_nodes(Procedure& procedure, std::string key) {
  const Words fields{"metadata.name", "metadata.labels",    "metadata.annotations",   "spec.unschedulable",
                     "spec.taints",   "status.allocatable", "status.conditions.type", "status.conditions.status"};
  return objects_in(procedure, ask(procedure, std::move(key), Effect::read, listing("nodes", "", "", fields)),
                    "list the nodes");
}

std::vector<Value::List> nodes_first_read(Procedure& procedure, const std::string& key) {
  std::vector<Value::List> readings;
  for (const Results& attempt : *procedure.context().forward)
    if (const auto replies = first_replies(procedure, attempt, key); !replies.empty())
      readings.push_back(replies.front().objects);
  return readings;
}

const Value* find_node(const Value::List& nodes, std::string_view name) {
  const auto found = std::ranges::find_if(nodes, [&](const Value& node) { return name_of(node) == name; });
  return found == nodes.end() ? nullptr : &*found;
}

Names node_names_in(const Params& params) { return scheduler().node_names_of(params.hosts("nodes")); }

std::int64_t allocatable_gpus(const Value& node) { return gpus_among(at(node, "status.allocatable")); }

bool is_cordoned(const Value& node) { return at(node, "spec.unschedulable") == Value(true); }

bool is_cordoned_for(const Value& node, std::string_view reason) {
  return is_cordoned(node) && annotation_of(node, kCordonMark) == reason;
}

bool is_quarantined(const Value& node) {
  return is_cordoned(node) && annotation_of(node, kCordonMark).starts_with(kQuarantineMark);
}

Value cordoning(const std::string& reason) {
  return annotating(kCordonMark, reason).set("spec", nested({"unschedulable"}, true));
}

Value uncordoning() { return annotating(kCordonMark, {}).set("spec", nested({"unschedulable"}, {})); }

void patch_nodes(Procedure& procedure, std::string key, const Names& names, const Value& patch) {
  if (names.empty()) return;
  Words words{"patch", "--type=merge", "--patch=" + to_json(patch), "--", "nodes"};
  append(words, names);
  objects_in(procedure, ask(procedure, std::move(key), Effect::idempotent, {.words = std::move(words)}),
             "patch " + fold_nodes(names));
  const Value::List now = read_nodes(procedure, "read-back");
  Names unchanged;
  for (const std::string& name : names)
    if (const Value* node = find_node(now, name); node == nullptr || !shows(*node, patch)) unchanged.push_back(name);
  if (!unchanged.empty())
    procedure.fail(fmt::format("{} does not show the patch {}", fold_nodes(unchanged), to_json(patch)),
                   "Find what else changes these nodes, such as a health check or an autoscaler.");
}

void reopen_nodes(Procedure& procedure, const Names& names) {
  if (names.empty()) return;
  Names closed;
  for (const Value& node : read_nodes(procedure))
    if (has(names, name_of(node)) && is_cordoned_for(node, kDrainReason)) closed.push_back(name_of(node));
  patch_nodes(procedure, "uncordon", closed, uncordoning());
}

ParamSpec nodes_param(std::string help, bool required) {
  return {.name = "nodes",
          .type = ParamType::hosts,
          .help = std::move(help) + "; by their variable kubernetes_name, else by name",
          .required = required};
}

}  // namespace migrate::steps::kubernetes
