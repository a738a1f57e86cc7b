#include "orchestrator/engine/readiness/forecast.hpp"

#include <algorithm>

#include "orchestrator/engine/gate/gate.hpp"

namespace migrate::engine {
namespace {

std::optional<Time> due_date(const Situation& situation, const PhasePlan& phase, const Due& due) {
  if (due.date || !due.lead_time) return due.date;
  for (const PhasePlan* each : phase.and_after()) {
    if (each->phase.window && each->phase.window->start) return *each->phase.window->start - *due.lead_time;
  }
  return (situation.state.seq == 0 ? situation.now : situation.state.opened) + *due.lead_time;
}

std::optional<Duration> time_taken(const State* state, const StepPlan& step) {
  if (state == nullptr || step.manual() != nullptr) return std::nullopt;
  // The steps of a group overlap, so the first stands for them all.
  Duration took{0};
  for (const StepPlan* peer : step.peers) {
    const Duration own = state->step(peer->id()).longest_run;
    if (own == Duration{0}) return std::nullopt;
    took = std::max(took, own);
  }
  return &step == step.peers.front() ? took : Duration{0};
}

// Goes back from the end, through whatever each phase had to wait for longest.
void mark_critical_path(std::vector<Forecast>& all, const std::vector<std::optional<std::size_t>>& held_by) {
  std::optional<std::size_t> index;
  for (std::size_t each = 0; each < all.size(); ++each) {
    if (!index || all[each].end >= all[*index].end) index = each;
  }
  for (; index; index = held_by[*index]) all[*index].critical = true;
}

}  // namespace

std::vector<DueItem> outstanding(const Situation& situation) {
  std::vector<DueItem> items;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (situation.state.phase(phase.id()).passed()) continue;
    const auto add = [&](const std::string& id, const std::string& layer, const Due& due) {
      if (const auto date = due_date(situation, phase, due))
        items.push_back({phase.id(), id, layer, *date, *date < situation.now});
    };
    for (const StepPlan& step : phase.steps) {
      if (step.manual() != nullptr && !StepView(situation, step).complete())
        add(step.id(), step.manual()->by, step.manual()->due);
    }
    for (const Criterion& criterion : phase.criteria()) {
      const auto* wanted = std::get_if<Attestation>(&criterion.test);
      if (wanted != nullptr && judge_criterion(situation, phase, criterion).waiting)
        add(criterion.id, wanted->by, wanted->due);
    }
  }
  std::ranges::stable_sort(items, {}, &DueItem::due);
  return items;
}

std::size_t rounds_of(const StepView& view) {
  const Step& step = view.step().step;
  const std::size_t items = view.items().size();
  const auto at_a_time = static_cast<std::size_t>(step.parallel);
  std::size_t rounds = 0;
  for (std::size_t opened = 0, batch = 0; opened < items; ++batch) {
    const std::size_t size = std::min(items - opened, step.group ? batch_size(step.group->batch, batch, items) : items);
    rounds += (size + at_a_time - 1) / at_a_time;
    opened += size;
  }
  return rounds;
}

std::optional<Duration> estimate_for_all_items(const Situation& situation, const StepPlan& step) {
  if (!step.step.estimate) return std::nullopt;
  return *step.step.estimate * static_cast<Duration::rep>(rounds_of(StepView(situation, step)));
}

std::optional<Duration> time_to_repeat(const Situation& situation, const StepPlan& step) {
  const auto took = time_taken(&situation.state, step);
  return took ? took : estimate_for_all_items(situation, step);
}

StepForecast forecast(const Situation& situation, const StepPlan& step, const State* rehearsal) {
  if (situation.state.phase(step.phase.id()).passed() || StepView(situation, step).complete())
    return {&step, Duration{0}, ForecastSource::done};
  if (const auto took = time_taken(&situation.state, step)) return {&step, took, ForecastSource::measured};
  if (const auto took = time_taken(rehearsal, step)) return {&step, took, ForecastSource::rehearsed};
  return {&step, estimate_for_all_items(situation, step),
          step.step.estimate ? ForecastSource::estimate : ForecastSource::none};
}

std::vector<Forecast> forecast(const Situation& situation, const State* rehearsal) {
  std::vector<Forecast> all;
  std::vector<std::optional<std::size_t>> held_by;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const Window window = phase.phase.window.value_or(Window{});
    const bool passed = situation.state.phase(phase.id()).passed();
    Forecast result{.start = passed ? situation.now : std::max(situation.now, window.start.value_or(situation.now))};
    std::optional<std::size_t>& holder = held_by.emplace_back();
    for (std::size_t index = 0; index < all.size(); ++index) {
      const PhasePlan& other = situation.plan.phases()[index];
      const bool holds_it = has(phase.before, &other) || has(phase.waits_for, &other) || share_a_lock(phase, other);
      if (!holds_it || all[index].end < result.start) continue;
      result.start = all[index].end;
      holder = index;
    }
    for (const StepPlan& step : phase.steps) {
      const StepForecast& one = result.steps.emplace_back(forecast(situation, step, rehearsal));
      result.remaining += one.duration.value_or(Duration{0});
      if (!one.duration) ++result.unknown;
    }
    result.end = result.start + result.remaining;
    if (window.end && !passed && (result.end > *window.end || result.unknown == 0))
      result.fits_window = result.end <= *window.end;
    all.push_back(std::move(result));
  }
  mark_critical_path(all, held_by);
  return all;
}

}  // namespace migrate::engine
