#include "orchestrator/engine/readiness/forecast.hpp"

#include <algorithm>

#include "orchestrator/engine/gate/gate.hpp"

namespace migrate::engine {
namespace {

std::optional<Time> due_date(const Situation& situation, const PhasePlan& phase, const Due& due) {
  if (due.date || !due.lead_time) return due.date;
  std::vector<const PhasePlan*> phases{&phase};
  append(phases, phase.after);
  for (const PhasePlan* each : phases) {
    if (each->phase.window && each->phase.window->start) return *each->phase.window->start - *due.lead_time;
  }
  return (situation.state.seq == 0 ? situation.now : situation.state.opened) + *due.lead_time;
}

std::optional<Duration> time_taken(const State* state, const StepPlan& step) {
  if (state == nullptr || step.manual() != nullptr) return std::nullopt;
  const Duration took = state->step(step.id()).longest_run;
  return took > Duration{0} ? std::optional(took) : std::nullopt;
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

std::optional<DowntimeClock> downtime(const Situation& situation) {
  const auto& between = situation.plan.runbook().downtime;
  const Time since = between ? situation.state.step(between->from).began : Time{};
  if (since == Time{}) return std::nullopt;
  const StepPlan& last = situation.plan.step(between->to);
  const bool over = StepView(situation, last).complete();
  return DowntimeClock{since, (over ? situation.state.step(last.id()).ended : situation.now) - since, !over,
                       between->budget};
}

StepForecast forecast(const Situation& situation, const StepPlan& step, const State* rehearsal) {
  if (situation.state.phase(step.phase.id()).passed() || StepView(situation, step).complete())
    return {&step, Duration{0}, ForecastSource::done};
  if (const auto took = time_taken(&situation.state, step)) return {&step, took, ForecastSource::measured};
  if (const auto took = time_taken(rehearsal, step)) return {&step, took, ForecastSource::rehearsed};
  return {&step, step.step.estimate, step.step.estimate ? ForecastSource::estimate : ForecastSource::none};
}

std::vector<Forecast> forecast(const Situation& situation, const State* rehearsal) {
  std::vector<Forecast> all;
  std::map<const PhasePlan*, std::size_t> positions;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const Window window = phase.phase.window.value_or(Window{});
    const bool passed = situation.state.phase(phase.id()).passed();
    Forecast result{.start = passed ? situation.now : std::max(situation.now, window.start.value_or(situation.now))};
    for (const PhasePlan* earlier : phase.before) result.start = std::max(result.start, all[positions.at(earlier)].end);
    for (const StepPlan& step : phase.steps) {
      const StepForecast& one = result.steps.emplace_back(forecast(situation, step, rehearsal));
      result.remaining += one.duration.value_or(Duration{0});
      if (!one.duration) ++result.unknown;
    }
    result.end = result.start + result.remaining;
    if (window.end && !passed && (result.end > *window.end || result.unknown == 0))
      result.fits_window = result.end <= *window.end;
    positions[&phase] = all.size();
    all.push_back(std::move(result));
  }
  return all;
}

}  // namespace migrate::engine
