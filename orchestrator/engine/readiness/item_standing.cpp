#include "orchestrator/engine/readiness/item_standing.hpp"

#include <fmt/core.h>

#include <ranges>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/enum_names.hpp"

namespace migrate::engine {
namespace {

constexpr std::size_t kItemsShown = 10;

// The last step whose change for an item has yet to be undone.
struct UndoDue {
  const StepPlan* step = nullptr;
  Names hosts;
  HostState state = HostState::pending;
  std::string reason;
};

std::optional<UndoDue> next_undo(const State& state, const std::vector<const StepPlan*>& steps,
                                 const std::string& item) {
  for (const StepPlan* step : std::views::reverse(steps)) {
    if (!step->can_undo()) continue;
    const StepRecord& record = state.step(step->id());
    const HostRow& row = row_of(record, item);
    UndoDue due{step};
    for (const std::size_t index : row.indexes()) {
      if (!row[index].changed() || state.excluded.contains(state.hosts[index])) continue;
      due.hosts.push_back(state.hosts[index]);
      due.state = worse_of(due.state, row[index].undo_state());
      if (is_bad(row[index].undo_state())) due.reason = reason_of(record, row[index]);
    }
    if (!due.hosts.empty()) return due;
  }
  return std::nullopt;
}

std::string describe(const UndoDue& due) {
  const std::string what = fmt::format("step {} is not undone on {}", due.step->id(), fold_nodes(due.hosts));
  return is_bad(due.state) ? fmt::format("{}: {}: {}", what, name_of(due.state), due.reason) : what;
}

Obstacle undo_obstacle(std::string message, const UndoDue& due, const std::string& item, Advice again, Advice retry) {
  const bool must_ask = due.state == HostState::failed || due.state == HostState::unknown;
  Obstacle obstacle{
      due.state == HostState::unknown ? Exit::unknown : Exit::failed, std::move(message), {}, Cause::change_left_over};
  if (due.state != HostState::failed) obstacle.next.push_back(std::move(again));
  if (must_ask) {
    obstacle.next.push_back(std::move(retry));
    obstacle.next.push_back(advice::for_item(advice::undone_by_hand(due.step->id(), due.hosts), item));
  }
  return obstacle;
}

// On excluded hosts, where no run attaches to it. The item cannot start afresh beside it.
std::vector<Obstacle> left_running(const State& state, const StepPlan& member, const std::string& item) {
  std::vector<Obstacle> obstacles;
  for (const auto& [id, attempt] : state.attempts) {
    if (attempt.start.item != item || !has(ids_of(member.peers), attempt.step)) continue;
    obstacles.push_back({Exit::unknown,
                         fmt::format("a command of step {} may still be running on {} for item {}", attempt.step,
                                     fold_nodes(attempt.start.hosts), item),
                         {advice::for_item(advice::resolve(attempt.step, attempt.start.hosts), item)},
                         Cause::change_left_over});
  }
  return obstacles;
}

std::string first_line_of(const std::string& text) { return text.substr(0, text.find('\n')); }

ItemStanding standing_of_left(const Situation& situation, const StepPlan& step, const std::string& item) {
  ItemStanding standing{item, ItemState::left_behind};
  const Setback* setback = setback_of(situation.state, step, item);
  if (const PhasePlan* from = rolled_back_from(situation.state, step.phase, item)) {
    standing.note = "rolled back from " + from->id();
  } else {
    standing.note = setback->left_by.empty() ? first_line_of(setback->reason) : "by " + setback->left_by;
  }
  if (const auto due = next_undo(situation.state, step.peers, item)) {
    standing = {item, ItemState::undoing, due->step, first_line_of(describe(*due))};
  }
  return standing;
}

ItemStanding standing_of_failed(const State& state, const StepPlan& step, const std::string& item) {
  const auto due = next_undo(state, step.undone_together, item);
  if (!due) return {item, ItemState::undone, nullptr, first_line_of(setback_of(state, step, item)->reason)};
  if (!is_bad(due->state)) return {item, ItemState::undoing, due->step};
  return {item, due->state == HostState::unknown ? ItemState::unknown : ItemState::failed, due->step,
          first_line_of(describe(*due))};
}

ItemStanding standing_of(const Situation& situation, const StepPlan& step, const Item& item) {
  const StepPlan* reached = first_incomplete(situation, step.peers, item);
  if (reached == nullptr) return {item.key, ItemState::ok};
  const StepView view(situation, *reached, item);
  HostState worst = HostState::pending;
  for (const auto& host : view.hosts()) worst = worse_of(worst, view.state_of(host, item));
  return {item.key, enum_named<ItemState>(name_of(worst)).value_or(ItemState::pending), reached};
}

}  // namespace

bool has_undo_due(const State& state, const std::vector<const StepPlan*>& steps, const std::string& item) {
  return next_undo(state, steps, item).has_value();
}

std::vector<ItemStanding> standings_of(const Situation& situation, const StepPlan& step) {
  const ItemList items = listed_items(situation.plan, situation.state, step);
  const std::set<std::string> left = left_items(situation.state, step);
  std::vector<ItemStanding> standings;
  for (const Item& item : *items) {
    if (left.contains(item.key)) {
      standings.push_back(standing_of_left(situation, step, item.key));
    } else if (has_failed(situation.state, step, item.key)) {
      standings.push_back(standing_of_failed(situation.state, step, item.key));
    } else if (!item.is_placeholder()) {
      standings.push_back(standing_of(situation, step, item));
    }
  }
  return standings;
}

std::vector<Obstacle> failed_items(const Situation& situation, const StepPlan& step) {
  const State& state = situation.state;
  const std::string& phase = step.phase.id();
  std::vector<Obstacle> obstacles;
  Names undone;
  Names lines;
  const StepView view(situation, step);
  for (const Item& item : view.items()) {
    if (!has_failed(state, step, item.key)) continue;
    const Setback& setback = *setback_of(state, step, item.key);
    if (const auto due = next_undo(state, step.undone_together, item.key)) {
      if (obstacles.size() == kItemsShown) continue;
      obstacles.push_back(undo_obstacle(
          fmt::format("item {} of {} failed, and {}\n{}", item.key, step.group_id(), describe(*due), setback.reason),
          *due, item.key, advice::run(phase), advice::retry_failed(phase)));
      continue;
    }
    append(obstacles, left_running(state, step, item.key));
    undone.push_back(item.key);
    lines.push_back(fmt::format("{}: {}", item.key, setback.reason));
    if (setback.lasting.empty()) continue;
    lines.back() += fmt::format("\nthe change of {} has no undo, so it stays, and a retry makes it again",
                                join(setback.lasting, ", "));
  }
  if (undone.empty()) return obstacles;
  const std::string only = undone.size() == 1 ? undone.front() : "";
  obstacles.push_back(
      {Exit::failed,
       fmt::format("{} of {} failed, and {} undone{}", count_of(undone.size(), "item"), step.group_id(),
                   undone.size() == 1 ? "was" : "were", lines_below(abridged(std::move(lines), kItemsShown))),
       {advice::for_item(advice::logs(step.group_id()), only),
        step.undoes_earlier() ? advice::for_item(advice::redo(step.undone_together.front()->group_id()), undone.front())
                              : advice::retry_failed(phase),
        advice::leave(step.group_id(), undone.front())},
       Cause::step_failed});
  return obstacles;
}

std::vector<const StepPlan*> item_steps_from(const PhasePlan& phase) {
  std::vector<const StepPlan*> steps;
  for (const PhasePlan* one : phase.and_after()) {
    for (const StepPlan& step : one->steps) {
      if (step.step.for_each) steps.push_back(&step);
    }
  }
  return steps;
}

std::vector<const StepPlan*> steps_after(const StepPlan& step) {
  std::vector<const StepPlan*> steps;
  for (const StepPlan& own : step.phase.steps) {
    steps.push_back(&own);
    if (&own == step.peers.back()) steps.clear();
  }
  for (const PhasePlan* phase : step.phase.after) {
    for (const StepPlan& later : phase->steps) steps.push_back(&later);
  }
  return steps;
}

std::vector<Obstacle> unfinished_item_rollbacks(const Situation& situation, const PhasePlan& phase) {
  std::vector<Obstacle> obstacles;
  for (const auto& [item, seq] : situation.state.phase(phase.id()).sign_off.items_rolled_back) {
    const std::vector<const StepPlan*> steps = item_steps_from(phase);
    const std::string what = fmt::format("the rollback of item {} from {} has not ended", item, phase.id());
    const Advice again = advice::for_item(advice::rollback(phase.id()), item);
    if (const auto due = next_undo(situation.state, steps, item)) {
      obstacles.push_back(undo_obstacle(what + ": " + describe(*due), *due, item, again,
                                        advice::for_item(advice::retry_failed_undos(phase.id()), item)));
      obstacles.back().exit = Exit::blocked;
      obstacles.back().cause = Cause::rollback_unfinished;
    }
  }
  return obstacles;
}

}  // namespace migrate::engine
