#pragma once

#include <memory>
#include <string>
#include <vector>

#include "orchestrator/engine/run/engine.hpp"

namespace migrate::engine {

// A step that has changed hosts and has not been undone.
struct Undoing {
  std::string step;
  const StepPlan* plan = nullptr;  // null when it has left the runbook
  Names hosts;

  bool possible() const { return plan != nullptr && plan->can_undo(); }
};

Names phases_rolled_back_with(const PhasePlan& phase);  // itself and all after it

// In the order in which a rollback of `phase` takes them: last step first.
std::vector<Undoing> changes_to_undo(const Situation& situation, const PhasePlan& phase);

// The irreversible steps that it would have to cross.
std::vector<Obstacle> points_of_no_return(const Situation& situation, const PhasePlan& phase);

std::unique_ptr<Program> rollback_program(const RunContext& run, const PhasePlan& phase);

}  // namespace migrate::engine
