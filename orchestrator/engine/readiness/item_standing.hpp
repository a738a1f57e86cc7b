#pragma once

#include <string>
#include <vector>

#include "base/enum_names.hpp"
#include "orchestrator/engine/plan/step_view.hpp"

// How far each item of a group has come.
namespace migrate::engine {

// What needs a person comes first.
enum class ItemState { unknown, failed, unreachable, undoing, undone, left_behind, running, pending, ok };

struct ItemStanding {
  std::string item;
  ItemState state = ItemState::pending;
  const StepPlan* step = nullptr;  // that it has reached; null when it is through, or is not going on
  std::string note;
};

// Of the items of the step and its peers, in their order. Empty while their list is not known.
std::vector<ItemStanding> standings_of(const Situation& situation, const StepPlan& step);

// Whether one of the steps has a change for the item that it could undo, on a host that is not excluded.
bool has_undo_due(const State& state, const std::vector<const StepPlan*>& steps, const std::string& item);

// Under `on_failure: undo`: the items that hold the group up, and how far they are undone.
std::vector<Obstacle> failed_items(const Situation& situation, const StepPlan& step);

// The items whose rollback from this phase has yet to undo something.
std::vector<Obstacle> unfinished_item_rollbacks(const Situation& situation, const PhasePlan& phase);

// Those with `for_each`, in the phase and all after it.
std::vector<const StepPlan*> item_steps_from(const PhasePlan& phase);

// Those after the step and its peers, in their phase and the ones that follow it.
std::vector<const StepPlan*> steps_after(const StepPlan& step);

}  // namespace migrate::engine

namespace migrate {

template <>
inline constexpr auto kEnumNames<engine::ItemState> = std::to_array<Named<engine::ItemState>>({
    {engine::ItemState::unknown, "unknown"},
    {engine::ItemState::failed, "failed"},
    {engine::ItemState::unreachable, "unreachable"},
    {engine::ItemState::undoing, "undoing"},
    {engine::ItemState::undone, "undone"},
    {engine::ItemState::left_behind, "left_behind"},
    {engine::ItemState::running, "running"},
    {engine::ItemState::pending, "pending"},
    {engine::ItemState::ok, "ok"},
});

}  // namespace migrate
