#include "steps/binding/roles.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/scheduler/scheduler.hpp"

namespace migrate::steps {
namespace {

constexpr std::string_view kRolePrefix = "scheduler.";

const Template* given(const UsesAction& uses, std::string_view name) {
  const auto found = std::ranges::find(uses.with, name, &Template::Map::value_type::first);
  return found == uses.with.end() ? nullptr : &found->second;
}

// Null after an error.
const Scheduler* scheduler_named_by(const UsesAction& uses, Diagnostics& diagnostics) {
  const Template* name = given(uses, "scheduler");
  const bool has_context = given(uses, "context") != nullptr;
  if (name == nullptr) return find_scheduler("", has_context);
  const auto* value = std::get_if<Value>(&name->node);
  const Scheduler* scheduler =
      value != nullptr && value->is_scalar() ? find_scheduler(value->text(), has_context) : nullptr;
  if (scheduler == nullptr) {
    const Names known = names_of(all_schedulers());
    diagnostics.error(name->place, fmt::format("'scheduler' must be {}", join(known, " or ")),
                      value == nullptr ? "It must be known before anything runs." : did_you_mean(value->text(), known));
  }
  return scheduler;
}

}  // namespace

Names role_names() {
  Names names;
  for (const auto& [role, kind] : all_schedulers().front()->kinds) names.push_back(std::string(kRolePrefix) + role);
  return names;
}

Names kinds_in_role(std::string_view role) {
  Names kinds;
  if (!role.starts_with(kRolePrefix)) return kinds;
  for (const Scheduler* scheduler : all_schedulers())
    if (const auto found = scheduler->kinds.find(role.substr(kRolePrefix.size())); found != scheduler->kinds.end())
      kinds.push_back(found->second);
  return kinds;
}

bool fit_to_scheduler(Step& step, UsesAction& uses, load::StepNotes& notes, Diagnostics& diagnostics) {
  const Names twins = kinds_in_role(uses.kind);
  const auto is_of_cluster = [](const auto& parameter) { return parameter.second.is_of_cluster; };
  if (twins.empty() && std::ranges::none_of(notes.parameters, is_of_cluster)) return true;
  const Scheduler* scheduler = scheduler_named_by(uses, diagnostics);
  notes.broken = notes.broken || scheduler == nullptr;
  if (scheduler == nullptr) return false;
  if (!twins.empty()) step.definition["uses"] = uses.kind = scheduler->kinds.at(uses.kind.substr(kRolePrefix.size()));
  const Kind* kind = find_kind(uses.kind);
  if (kind == nullptr) return true;

  Names foreign{"scheduler"};
  for (const std::string& twin : twins) append(foreign, names_of(find_kind(twin)->params));
  const Names own = names_of(kind->params);
  // A cluster may have a context for its services, and still run its jobs under Slurm.
  const bool needs_no_cluster = has(own, "scheduler") && scheduler == find_scheduler("", false);
  std::erase_if(notes.parameters, [&](const auto& parameter) {
    const std::string& name = parameter.first;
    const bool is_dropped = has(own, name) ? needs_no_cluster && is_of_cluster(parameter)
                                           : is_of_cluster(parameter) || (!twins.empty() && has(foreign, name));
    if (!is_dropped) return false;
    std::erase_if(uses.with, [&](const auto& setting) { return setting.first == name; });
    step.definition.erase("with." + name);
    return true;
  });
  return true;
}

}  // namespace migrate::steps
