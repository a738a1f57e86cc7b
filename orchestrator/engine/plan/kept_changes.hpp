#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

namespace migrate::engine {

// Rule 10: a finished change that counts as done, though the files no longer say what was run.
struct KeptChange {
  const StepPlan* step = nullptr;
  Names hosts;
  Names items;  // empty when it concerns them all
  Names keys;   // of its definition, that differ
};

std::vector<KeptChange> kept_changes(const Situation& situation);

// The item as it was when this result was made; null when that is not on record.
Value item_as_it_ran(const StepRecord& record, const HostProgress& progress, const std::string& key);

// "step mount ran on gpu[01-04] before its env.SERVER was edited, ...", with the advice to redo it.
Obstacle notice_of(const KeptChange& kept);

}  // namespace migrate::engine
