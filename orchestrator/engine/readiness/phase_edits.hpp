#pragma once

#include "orchestrator/engine/readiness/moves.hpp"

// Rule 6, for one phase: how its definition differs from the one on record, and which results that makes stale.
namespace migrate::engine {

struct PhaseEdits {
  const PhasePlan* phase = nullptr;
  std::vector<Change> changes;
  Names reset;  // these three are as in PhaseDefined
  std::vector<StepPart> reset_parts;
  Names discarded;
  Names rejudged;  // changes that are kept, and have another `expect`
  bool needs_amend = false;
};

// The situation's state is the one that `moves` leaves.
PhaseEdits review_phase(const Situation& situation, const PhasePlan& phase, const Moves& moves);

}  // namespace migrate::engine
