#pragma once

#include "orchestrator/engine/decisions/authority.hpp"

// An owner's decisions on one item of a group, or of a step with `for_each`. Each throws a Failure when it is refused.
namespace migrate::engine {

// Throws unless one of the steps has the item, or has had it.
void require_item(const Situation& situation, const std::vector<const StepPlan*>& steps, const std::string& item);

// The group of `step` goes on without an item that is not through it, and has nothing left to undo.
void leave(const Authority& authority, const StepPlan& step, const std::string& item);

// The item goes through the group of `step` afresh. One that was rolled back starts again from there.
void restart(const Authority& authority, const StepPlan& step, const std::string& item);

// Whether the item has failed, been left behind or been rolled back, so that it can only start afresh.
bool is_set_back(const State& state, const StepPlan& step, const std::string& item);

// Refuses to repeat a change for an item that a group with `undo_earlier` has taken on from there. Empty is any item.
void require_nothing_rests_on(const Situation& situation, const StepPlan& step, const std::string& item);

}  // namespace migrate::engine
