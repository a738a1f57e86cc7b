#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

// Rule 8: what a rollback of a phase covers.
namespace migrate::engine {

// A step that has changed hosts and has not been undone.
struct ChangeToUndo {
  std::string step;
  const StepPlan* plan = nullptr;  // null when it has left the runbook
  Names hosts;

  bool can_be_undone() const { return plan != nullptr && plan->can_undo(); }
};

Names phases_rolled_back_with(const PhasePlan& phase);  // itself and all after it

// The steps of today's runbook in their order, then those that only the log still knows.
Names steps_in(const Situation& situation, const Names& phases);

// In each of these, an `item` narrows the rollback to that one.
Names changed_hosts(const State& state, const std::string& step, const std::string& item = {});

// In the order in which a rollback of `phase` takes them: last step first.
std::vector<ChangeToUndo> changes_to_undo(const Situation& situation, const PhasePlan& phase,
                                          const std::string& item = {});

// The irreversible steps that it would have to cross.
std::vector<Obstacle> points_of_no_return(const Situation& situation, const PhasePlan& phase,
                                          const std::string& item = {});

// Those of the phases in its scope that have begun, and whose `locks` it therefore needs.
std::vector<const PhasePlan*> begun_phases_from(const State& state, const PhasePlan& phase);

}  // namespace migrate::engine
