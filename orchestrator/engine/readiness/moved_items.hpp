#pragma once

#include "orchestrator/engine/plan/step_view.hpp"

// Rule 10, for the items of a `for_each`.
namespace migrate::engine {

struct ItemEdits {
  std::vector<ItemMove> moves;
  Names edited;  // by their new keys: those that give the step other values than before
  Names lost;    // maps that have been changed, and that no item continues, while there are new ones
};

// Pairs the step's items with those on record. `renamed` is what the owner says, from old key to new.
ItemEdits find_item_edits(const State& state, const StepPlan& step, const Texts& renamed);

}  // namespace migrate::engine
