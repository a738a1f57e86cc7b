#include "steps/kubernetes/closing.hpp"

#include <algorithm>

#include "steps/scheduler/scheduler.hpp"

namespace migrate::steps::kubernetes {
namespace {

// An autoscaler removes a node that is empty, cordoned or not.
const Names kKeepingAnnotations{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"};
const std::string kKeptMark = "migrate/added";  // begins the annotation that says who added one of those

// A reading of just these nodes, from which the undo knows both which they were and how.
Value::List read_targets(Procedure& procedure, const Names& names) {
  Words words{"get", "--output=json", "--ignore-not-found", "--", "nodes"};
  append(words, names);
  const Call call{.words = std::move(words), .keep = {"metadata.name", "metadata.annotations", "spec.unschedulable"}};
  return objects_in(procedure, ask(procedure, "targets", Effect::read, call), "read the nodes");
}

Names names_where(const Value::List& nodes, const std::function<bool(const Value&)>& holds) {
  Names names;
  for (const Value& node : nodes)
    if (holds(node) && !has(names, name_of(node))) names.push_back(name_of(node));
  return names;
}

std::string mark_for(const std::string& annotation) {
  return kKeptMark + "-" + annotation.substr(annotation.find('/') + 1);
}

}  // namespace

Names close_nodes(Procedure& procedure, const Names& names, Autoscaler autoscaler) {
  if (names.empty()) return {};
  const Value::List nodes = read_targets(procedure, names);
  patch_nodes(procedure, "cordon", names_where(nodes, std::not_fn(is_cordoned)), cordoning(kDrainReason));
  for (const std::string& annotation : autoscaler == Autoscaler::kept_off ? kKeepingAnnotations : Names{}) {
    const auto lacks_it = [&](const Value& node) { return annotation_of(node, annotation).empty(); };
    patch_nodes(procedure, "keep", names_where(nodes, lacks_it),
                merged(annotating(annotation, "true"), annotating(mark_for(annotation), "true")));
  }
  return names_where(nodes, [](const Value&) { return true; });
}

void undo_closing(Procedure& procedure) {
  Value::List before;
  for (const Value::List& reading : nodes_first_read(procedure, "targets")) append(before, reading);
  if (before.empty()) return;
  reopen_nodes(procedure, names_where(before, std::not_fn(is_cordoned)));
  const Value::List now = read_nodes(procedure);
  for (const std::string& annotation : kKeepingAnnotations) {
    const auto got_it_from_us = [&](const Value& node) {
      const Value* today = find_node(now, name_of(node));
      return annotation_of(node, annotation).empty() && today != nullptr &&
             !annotation_of(*today, mark_for(annotation)).empty();
    };
    const Value removal = Value::Map{{annotation, {}}, {mark_for(annotation), {}}};
    patch_nodes(procedure, "let-go", names_where(before, got_it_from_us), nested({"metadata", "annotations"}, removal));
  }
}

}  // namespace migrate::steps::kubernetes
