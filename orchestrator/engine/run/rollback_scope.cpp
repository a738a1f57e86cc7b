#include "orchestrator/engine/run/rollback_scope.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "inventory/node_set.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

// Taking `irreversible` out of the file does not make a step reversible; only an amendment does.
// Removing the step never does.
bool is_irreversible(const State& state, const ChangeToUndo& change) {
  if (change.plan != nullptr && change.plan->step.irreversible) return true;
  const std::vector<Texts>& definitions = state.step(change.step).definitions;
  return !definitions.empty() && interpret({change.step, definitions.back()}).irreversible;
}

}  // namespace

Names steps_in(const Situation& situation, const Names& phases) {
  Names steps;
  for (const auto& id : phases) {
    for (const StepPlan& step : situation.plan.find_phase(id)->steps) steps.push_back(step.id());
  }
  for (const auto& [id, record] : situation.state.steps) {
    if (has(phases, record.phase) && situation.plan.find_step(id) == nullptr) steps.push_back(id);
  }
  return steps;
}

Names changed_hosts(const State& state, const std::string& step, const std::string& item) {
  std::set<std::size_t> indexes;
  const auto add = [&](const HostRow& row) {
    for (const std::size_t index : row.indexes()) {
      if (row[index].changed()) indexes.insert(index);
    }
  };
  if (item.empty()) {
    for (const auto& [key, row] : state.step(step).by_item) add(row);
  } else {
    add(row_of(state.step(step), item));
  }
  Names hosts;
  for (const std::size_t index : indexes) hosts.push_back(state.hosts[index]);
  return hosts;
}

Names phases_rolled_back_with(const PhasePlan& phase) {
  Names phases{phase.id()};
  for (const PhasePlan* later : phase.after) phases.push_back(later->id());
  return phases;
}

std::vector<ChangeToUndo> changes_to_undo(const Situation& situation, const PhasePlan& phase, const std::string& item) {
  std::vector<ChangeToUndo> changes;
  for (const auto& id : steps_in(situation, phases_rolled_back_with(phase))) {
    Names hosts = changed_hosts(situation.state, id, item);
    if (!hosts.empty()) changes.push_back({id, situation.plan.find_step(id), std::move(hosts)});
  }
  std::ranges::reverse(changes);
  return changes;
}

std::vector<const PhasePlan*> begun_phases_from(const State& state, const PhasePlan& phase) {
  std::vector<const PhasePlan*> phases = phase.and_after();
  std::erase_if(phases, [&](const PhasePlan* one) { return !state.phase(one->id()).begun(); });
  return phases;
}

std::vector<Obstacle> points_of_no_return(const Situation& situation, const PhasePlan& phase, const std::string& item) {
  std::vector<Obstacle> obstacles;
  for (const ChangeToUndo& change : changes_to_undo(situation, phase, item)) {
    if (!is_irreversible(situation.state, change)) continue;
    obstacles.push_back({Exit::blocked,
                         fmt::format("step {} is irreversible and has started on {}, so {} cannot be rolled back. "
                                     "Nothing was undone",
                                     change.step, fold_nodes(change.hosts), item.empty() ? phase.id() : item),
                         {advice::status()}});
  }
  return obstacles;
}

}  // namespace migrate::engine
