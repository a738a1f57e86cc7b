#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "orchestrator/engine/plan/plan.hpp"

// Which items a step has, by the runbook and the log together.
namespace migrate::engine {

using ItemList = std::shared_ptr<const std::vector<Item>>;  // it may point into the plan

// The list on record that the step takes; null when it has yet to be recorded, or to be recorded again. Once a change
// has been made for its items, only `redo`, an edit or a rollback lets a new measurement replace it.
ItemList found_list(const Plan& plan, const State& state, const StepPlan& step);

// Less excluded hosts, and what earlier groups have left behind. Where that leaves none, one placeholder.
ItemList listed_items(const Plan& plan, const State& state, const StepPlan& step);

// By its group, by an owner, or by a rollback of the item.
std::set<std::string> left_items(const State& state, const StepPlan& step);

// The phase from which the item has been rolled back, if that is `phase` or one before it.
const PhasePlan* rolled_back_from(const State& state, const PhasePlan& phase, const std::string& item);

// Null when the item goes on like the others.
const Setback* setback_of(const State& state, const StepPlan& step, const std::string& item);
bool has_failed(const State& state, const StepPlan& step, const std::string& item);  // under `on_failure: undo`

// Whether `test` is true of the item on any host, in any of the steps.
template <typename Test>
bool any_result(const State& state, const std::vector<const StepPlan*>& steps, const std::string& item, Test test) {
  return std::ranges::any_of(
      steps, [&](const StepPlan* step) { return std::ranges::any_of(row_of(state.step(step->id()), item), test); });
}

std::vector<const StepPlan*> takers_of_list(const Plan& plan, const MetricName& source);

// Such as a copy. In an `auto` phase it does not fix the list, which is to be that of the day.
bool leaves_nothing_to_undo(const StepPlan& step);
bool only_catches_up(const StepPlan& step);

// As it was last listed, even if it has been left behind since. Null when it never was.
Value value_of_item(const State& state, const StepPlan& step, const std::string& key);

}  // namespace migrate::engine
