#include "orchestrator/engine/plan/downtime.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

using Whereabouts = ItemDowntime::Place;

// A group's id stands for its first change, or its last step.
const StepPlan& first_step_of(const Plan& plan, const std::string& id) {
  const StepPlan* group = plan.find_group(id);
  if (group == nullptr) return plan.step(id);
  const auto change = std::ranges::find_if_not(group->peers, &StepPlan::reads);
  return change == group->peers.end() ? *group : **change;
}

const StepPlan& last_step_of(const Plan& plan, const std::string& id) {
  const StepPlan* group = plan.find_group(id);
  return group == nullptr ? plan.step(id) : *group->peers.back();
}

bool take_one_list(const StepPlan& from, const StepPlan& to) {
  return from.step.for_each && !from.reads() &&
         value_in(from.definition.fields, "for_each") == value_in(to.definition.fields, "for_each");
}

// A step that was skipped has brought nothing up.
std::optional<Time> arrival_of(const Situation& situation, const StepPlan& to, const Item& item, Time after) {
  const StepRecord& record = situation.state.step(to.id());
  // It stays arrived when the step is run again, since that stops nothing.
  if (const auto spans = record.spans.find(item.key); spans != record.spans.end()) {
    const ItemSpan& last = spans->second.back();
    if (last.done > after && last.voided == Time{} && last.undone == Time{}) return last.done;
  }
  std::optional<Time> arrival;
  for (const HostProgress& progress : row_of(record, item.key)) {
    if (progress.state() != HostState::ok) continue;
    arrival = std::max(arrival.value_or(after), progress.resolved() ? record.last_time : progress.measured);
  }
  return arrival && StepView(situation, to, item).complete() ? arrival : std::nullopt;
}

Time start_of(const ItemSpan& span) { return span.stopped != Time{} ? span.stopped : span.began; }

ItemDowntime downtime_of(const Situation& situation, const DowntimeClock& clock, const Item& item,
                         const std::vector<ItemSpan>& spans) {
  ItemDowntime downtime{.key = item.key, .item = item.value, .stops = spans.size()};
  Time counted_until;
  for (std::size_t index = 0; index < spans.size(); ++index) {
    const ItemSpan& span = spans[index];
    // Of a change without an undo, only the rollback can say that it is over.
    Time end = span.undone == Time{} && !clock.from->can_undo() ? span.voided : span.undone;
    downtime.place = Whereabouts::back;
    if (end == Time{} && index + 1 < spans.size()) end = spans[index + 1].began;
    if (end == Time{}) {
      const auto arrival = arrival_of(situation, *clock.to, item, start_of(span));
      downtime.place = arrival ? Whereabouts::arrived : Whereabouts::stopped;
      end = arrival.value_or(situation.now);
    }
    // Two attempts may go back to one checkpoint.
    downtime.elapsed += std::max(Duration{0}, end - std::max(start_of(span), counted_until));
    counted_until = std::max(counted_until, end);
  }
  return downtime;
}

void add_earlier_waves(ItemDowntime& downtime, std::vector<DowntimeClock>& earlier) {
  for (DowntimeClock& clock : earlier) {
    for (ItemDowntime& before : clock.items) {
      if (before.key != downtime.key || before.item["owner"] != downtime.item["owner"]) continue;
      if (before.place != Whereabouts::back || std::exchange(before.taken_up_later, true)) continue;
      downtime.elapsed += before.elapsed;
      downtime.stops += before.stops;
    }
  }
}

void time_items(const Situation& situation, DowntimeClock& clock, std::vector<DowntimeClock>& earlier) {
  clock.running = false;
  for (const auto& [key, spans] : situation.state.step(clock.from->id()).spans) {
    const Value value = value_of_item(situation.state, *clock.from, key);
    ItemDowntime downtime = downtime_of(situation, clock, {key, value.is_null() ? Value(key) : value}, spans);
    add_earlier_waves(downtime, earlier);
    clock.since = clock.items.empty() ? start_of(spans.front()) : std::min(clock.since, start_of(spans.front()));
    clock.elapsed = std::max(clock.elapsed, downtime.elapsed);
    clock.running = clock.running || downtime.place == Whereabouts::stopped;
    clock.items.push_back(std::move(downtime));
  }
}

void time_steps(const Situation& situation, DowntimeClock& clock) {
  clock.since = situation.state.step(clock.from->id()).began;
  clock.running = !StepView(situation, *clock.to).complete();
  const Time ended = situation.state.step(clock.to->id()).ended;
  clock.elapsed = (clock.running ? situation.now : std::max(clock.since, ended)) - clock.since;
}

}  // namespace

std::optional<double> ItemDowntime::gpu_hours() const {
  const auto gpus = item["gpus"].number();
  return gpus ? std::optional(*gpus * seconds_in(elapsed) / 3600) : std::nullopt;
}

std::vector<DowntimeClock> downtimes(const Situation& situation) {
  std::vector<DowntimeClock> clocks;
  for (const Downtime& between : situation.plan.runbook().downtimes) {
    DowntimeClock clock{.budget = between.budget,
                        .wave = between.wave,
                        .from = &first_step_of(situation.plan, between.from),
                        .to = &last_step_of(situation.plan, between.to)};
    take_one_list(*clock.from, *clock.to) ? time_items(situation, clock, clocks) : time_steps(situation, clock);
    if (clock.since != Time{}) clocks.push_back(std::move(clock));
  }
  return clocks;
}

Value downtime_so_far(const Situation& situation) {
  Value seconds = Value::Map{};
  for (const DowntimeClock& clock : downtimes(situation)) {
    for (const ItemDowntime& one : clock.items) {
      if (one.place == Whereabouts::back && !one.taken_up_later) seconds.set(one.key, seconds_in(one.elapsed));
    }
  }
  return seconds;
}

bool ends_downtime(const std::vector<DowntimeClock>& clocks, const PhasePlan& phase) {
  return std::ranges::any_of(clocks, [&](const DowntimeClock& clock) {
    return clock.running && (&clock.to->phase == &phase || has(clock.to->phase.before, &phase));
  });
}

Obstacle way_back(const DowntimeClock& clock) {
  constexpr std::size_t kShown = 5;
  Names stopped;
  for (const ItemDowntime& one : clock.items) {
    if (one.place == Whereabouts::stopped) stopped.push_back(one.key);
  }
  const Advice rollback = advice::rollback(clock.from->phase.id());
  if (stopped.empty()) return {Exit::ok, "production is down, since step " + clock.from->id(), {rollback}};
  const bool some_arrived = std::ranges::count(clock.items, Whereabouts::arrived, &ItemDowntime::place) > 0;
  return {Exit::ok,
          fmt::format("{} {} stopped. If there is no way forward, a rollback has {} running as before",
                      join(abridged(stopped, kShown), ", "), stopped.size() == 1 ? "is" : "are",
                      stopped.size() == 1 ? "it" : "them"),
          {some_arrived ? advice::for_item(rollback, stopped.front()) : rollback}};
}

bool is_frozen(const Situation& situation, const PhasePlan& phase) {
  if (!situation.state.phase(phase.id()).passed()) return false;
  return std::ranges::any_of(situation.plan.runbook().downtimes, [&](const Downtime& between) {
    if (!between.freezes) return false;
    const StepPlan& stop = first_step_of(situation.plan, between.from);
    return (&stop.phase == &phase || has(phase.before, &stop.phase) || has(phase.after, &stop.phase)) &&
           any_host(situation.state.step(stop.id()), &HostStateMachine::changed);
  });
}

}  // namespace migrate::engine
