#include "orchestrator/engine/decisions/items.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"

namespace migrate::engine {
namespace {

void require_at_rest(const State& state, const std::vector<const StepPlan*>& steps, const std::string& item) {
  for (const StepPlan* step : steps) {
    if (!any_result(state, {step}, item, &HostStateMachine::is_open)) continue;
    refuse(fmt::format("step {} may still be running for {}", step->id(), item),
           {advice::run(step->phase.id()), advice::abort()});
  }
}

void require_undone(const State& state, const std::vector<const StepPlan*>& steps, const PhasePlan& phase,
                    const std::string& item) {
  if (!has_undo_due(state, steps, item)) return;
  refuse(
      fmt::format(
          "changes that were made for {} are still in place. Rolling the item back undoes them, and leaves it behind",
          item),
      {advice::for_item(advice::rollback(phase.id()), item)});
}

}  // namespace

void require_item(const Situation& situation, const std::vector<const StepPlan*>& steps, const std::string& item) {
  std::set<std::string> known;
  for (const StepPlan* step : steps) {
    if (!step->step.for_each) continue;
    const ItemList items = listed_items(situation.plan, situation.state, *step);
    for (const Item& listed : *items) {
      if (!listed.is_placeholder()) known.insert(listed.key);
    }
    for (const auto& [key, setback] : situation.state.step(step->id()).setbacks) known.insert(key);
    for (const auto& [key, row] : situation.state.step(step->id()).by_item) {
      if (std::ranges::any_of(row, &HostStateMachine::changed)) known.insert(key);
    }
  }
  if (known.contains(item)) return;
  const Names names(known.begin(), known.end());
  const std::string nearest = did_you_mean(item, names);
  throw Failure(
      Exit::usage,
      fmt::format("there is no item '{}' here.{}", item,
                  !nearest.empty() || names.empty() ? nearest : " The items are " + join(abridged(names, 10), ", ")),
      advice::status());
}

void require_nothing_rests_on(const Situation& situation, const StepPlan& step, const std::string& item) {
  for (const StepPlan* later : steps_after(step)) {
    if (!has(later->undone_together, &step)) continue;
    for (const auto& [key, row] : situation.state.step(later->id()).by_item) {
      if ((!item.empty() && key != item) || !has_undo_due(situation.state, {later}, key)) continue;
      refuse(fmt::format("step {} has gone on from there for {}. Only a rollback takes it back", later->id(), key),
             {advice::for_item(advice::rollback(step.phase.id()), key)});
    }
  }
}

bool is_set_back(const State& state, const StepPlan& step, const std::string& item) {
  return setback_of(state, step, item) != nullptr || rolled_back_from(state, step.phase, item) != nullptr;
}

void leave(const Authority& authority, const StepPlan& step, const std::string& item) {
  authority.record_free_edits();
  const Situation situation = authority.situation();
  const PhasePlan& phase = step.phase;
  require_item(situation, step.peers, item);
  const Decision by = authority.owner_of({phase.phase.owner}, "leave an item of " + step.group_id() + " behind");
  const StepView view(situation, step);
  const auto listed = std::ranges::find(view.items(), item, &Item::key);
  if (listed == view.items().end())
    refuse(fmt::format("{} goes on without {} already", step.group_id(), item), {advice::status()});
  if (first_incomplete(situation, step.peers, *listed) == nullptr) {
    refuse(
        fmt::format("{} is through {}. Rolling the item back undoes that, and leaves it behind", item, step.group_id()),
        {advice::for_item(advice::rollback(phase.id()), item)});
  }
  require_at_rest(situation.state, step.undone_together, item);
  require_undone(situation.state, step.undone_together, step.undone_together.front()->phase, item);
  // Without a definition on record, the decision would not follow the group to another id.
  if (!situation.state.phase(phase.id()).begun()) {
    refuse(fmt::format("{} has not begun; until it has, take {} off the list", phase.id(), item),
           {advice::run(phase.id())});
  }
  authority.record({phase.id(), step.group_id(), LeftBehind{ids_of(step.undone_together), item, by}});
}

void restart(const Authority& authority, const StepPlan& step, const std::string& item) {
  if (step.undoes_earlier() && has_failed(authority.state(), step, item))
    return restart(authority, *step.undone_together.front(), item);
  authority.record_free_edits();
  const State& state = authority.state();
  require_item(authority.situation(), step.peers, item);
  const PhasePlan* rolled_back = rolled_back_from(state, step.phase, item);
  const PhasePlan& phase = rolled_back != nullptr ? *rolled_back : step.phase;
  const std::vector<const StepPlan*> steps = rolled_back != nullptr ? item_steps_from(phase) : step.peers;
  const Decision by = authority.owner_of({phase.phase.owner}, "redo " + item + " in " + phase.id());
  require_at_rest(state, steps, item);
  if (is_set_back(state, step, item)) {
    require_undone(state, steps, phase, item);
  } else if (!any_result(state, steps, item, has_result)) {
    refuse(fmt::format("{} has no result for {} to redo", step.group_id(), item), {advice::run(phase.id())});
  }
  for (const StepPlan* later : steps_after(step)) {
    if (!later->step.for_each || !has_undo_due(state, {later}, item)) continue;
    refuse(fmt::format("step {} has gone on from there for {}. Roll that back first", later->id(), item),
           {advice::for_item(advice::rollback(later->phase.id()), item)});
  }
  Names ids = ids_of(steps);
  for (const StepPlan* later : steps_after(step)) {
    if (has(later->undone_together, &step) && !has(ids, later->id())) ids.push_back(later->id());
  }
  authority.record({phase.id(), rolled_back != nullptr ? "" : step.group_id(), Restarted{ids, item, by}});
  const std::string reason = fmt::format("item {} is to be redone", item);
  for (const PhasePlan* each : phase.and_after()) reopen(authority.recorder(), *each, reason);
}

}  // namespace migrate::engine
