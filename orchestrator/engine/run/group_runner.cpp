#include "orchestrator/engine/run/group_runner.hpp"

#include <algorithm>

#include "orchestrator/engine/readiness/item_standing.hpp"

namespace migrate::engine {

using Outlook = Program::Outlook;

GroupRunner::GroupRunner(const RunContext& run, std::vector<const StepPlan*> steps, bool only_looks)
    : run_(run),
      group_{std::move(steps), {}, only_looks},
      view_(run.situation(), member()),
      listed_(listed_items(run.plan, run.recorder.state(), member())->size()) {
  for (const AttemptPlace& place : run.attempts.places()) elsewhere_.insert(place.id);
}

// In the middle of the group, so that leaving it there would be worse than going on.
bool GroupRunner::is_under_way(const Item& item) const {
  const State& state = run_.recorder.state();
  const auto has_begun = [](const HostProgress& progress) { return progress.is_open() || progress.changed(); };
  if (has_failed(state, member(), item.key)) return has_undo_due(state, member().undone_together, item.key);
  return any_result(state, group_.steps, item.key, has_begun) &&
         first_incomplete(run_.situation(), group_.steps, item) != nullptr;
}

bool GroupRunner::is_new(const Item& item) const {
  return !has_failed(run_.recorder.state(), member(), item.key) && !is_under_way(item) &&
         !any_result(run_.recorder.state(), group_.steps, item.key,
                     [](const HostProgress& progress) { return is_bad(progress.state()); });
}

std::size_t GroupRunner::left_by_rule() const {
  return static_cast<std::size_t>(std::ranges::count_if(view_.record().setbacks, [](const auto& entry) {
    return entry.second.left != 0 && entry.second.left_by.empty();
  }));
}

// What may be left behind does not stop a batch either, unless `max_failures` says otherwise.
bool GroupRunner::too_many_failures() const {
  if (group_.only_looks || (!group().max_failures && group().batch.empty())) return false;
  return failed_.size() > share_of(group().max_failures.value_or(group().leave_behind.value_or(Share{0})), listed_);
}

void GroupRunner::open_batch() {
  const std::span<const Item> items = view_.items();
  const std::size_t size =
      std::min(items.size() - items_opened_, batch_size(group().batch, batches_opened_++, items.size()));
  const Names own = ids_of(member().undone_together);
  const auto is_own = [&](const AttemptPlace& place) { return has(own, place.step); };
  for (const Item& item : items.subspan(items_opened_, size)) {
    if (std::ranges::none_of(run_.attempts.places_for(item.key), is_own)) {
      waiting_.push_back(&item);
    } else {
      open_lane(item);
    }
  }
  items_opened_ += size;
  // Earlier failures are counted, and what has begun is finished, before anything new begins.
  const auto fresh =
      std::stable_partition(waiting_.begin(), waiting_.end(), [&](const Item* item) { return !is_new(*item); });
  std::stable_partition(waiting_.begin(), fresh, [&](const Item* item) { return is_under_way(*item); });
}

void GroupRunner::open_lane(const Item& item) {
  for (const AttemptPlace& place : run_.attempts.places_for(item.key)) elsewhere_.erase(place.id);
  lanes_.try_emplace(item.key, run_, group_, item);
  with_news_.insert(item.key);
}

void GroupRunner::note_ended(const AttemptPlace& ended) {
  if (elsewhere_.erase(ended.id) > 0) {
    if (has(ids_of(member().undone_together), ended.step) && run_.recorder.state().attempts.contains(ended.id))
      in_doubt_.insert(ended.item);
    return;
  }
  lanes_.at(ended.item).note_ended(ended);
  with_news_.insert(ended.item);
}

void GroupRunner::advance_lane(const std::string& item) {
  ItemLane& lane = lanes_.at(item);
  const auto ending = lane.advance();
  // It counts from the moment that it fails, and not only once it is undone.
  const State& state = run_.recorder.state();
  if (has_failed(state, member(), item) && setback_of(state, member(), item)->failed > run_.started)
    failed_.insert(item);
  if (!ending) {
    if (const auto due = lane.wake_at()) timers_.emplace(*due, item);
    return;
  }
  if (*ending == ItemLane::Ending::in_doubt) in_doubt_.insert(item);
  if (*ending == ItemLane::Ending::in_doubt || *ending == ItemLane::Ending::failed) failed_.insert(item);
  held_ = held_ || *ending == ItemLane::Ending::held;
  lanes_.erase(item);
}

void GroupRunner::fill() {
  const auto at_a_time = static_cast<std::size_t>(member().step.parallel);
  while (true) {
    while (!with_news_.empty()) advance_lane(with_news_.extract(with_news_.begin()).value());
    // Attempts that an earlier run left elsewhere must end first, or steps and batches would overlap.
    if (waiting_.empty() || !elsewhere_.empty()) return;
    const Item& item = *waiting_.front();
    const bool halted = held_ || run_.files_edited || too_many_failures();
    if (in_doubt_.size() < at_a_time && (!halted || is_under_way(item))) {
      if (lanes_.size() + in_doubt_.size() >= at_a_time) return;
      open_lane(item);
    }
    waiting_.pop_front();
  }
}

Outlook GroupRunner::advance() {
  while (!timers_.empty() && timers_.begin()->first <= run_.recorder.now()) {
    std::string item = timers_.extract(timers_.begin()).value().second;
    if (lanes_.contains(item)) with_news_.insert(std::move(item));
  }
  for (fill(); lanes_.empty() && waiting_.empty(); fill()) {
    if (items_opened_ < view_.items().size()) {
      open_batch();
    } else if (elsewhere_.empty()) {
      leave_failures_behind();
      return Outlook::nothing_more;
    } else {
      break;
    }
  }
  return Outlook::more_to_start;
}

// All of them or none, and only once every other item is through: a retry would otherwise pass them over.
void GroupRunner::leave_failures_behind() {
  const State& state = run_.recorder.state();
  if (!group().leave_behind || group_.only_looks || run_.files_edited) return;
  Names failed;
  const StepView now(run_.situation(), member());
  for (const Item& item : now.items()) {
    if (!has_failed(state, member(), item.key)) {
      if (first_incomplete(run_.situation(), group_.steps, item) != nullptr) return;
      continue;
    }
    if (has_undo_due(state, member().undone_together, item.key) ||
        !setback_of(state, member(), item.key)->lasting.empty())
      return;
    failed.push_back(item.key);
  }
  if (failed.size() + left_by_rule() > share_of(*group().leave_behind, listed_)) return;
  for (const auto& item : failed) {
    run_.recorder.record({member().phase.id(), member().group_id(), ItemLeft{ids_of(member().undone_together), item}});
  }
}

std::optional<Time> GroupRunner::wake_at() const {
  return timers_.empty() ? std::nullopt : std::optional(timers_.begin()->first);
}

}  // namespace migrate::engine
