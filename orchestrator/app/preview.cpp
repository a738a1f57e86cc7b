#include "orchestrator/app/preview.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"

namespace migrate::app {
namespace {

using namespace engine;

std::string action_of(const StepPlan& step) {
  return std::visit(Overloaded{[](const RunAction& run) {
                                 return run.script_path.empty() ? std::string(trim(run.text))
                                                                : "script " + run.script_path;
                               },
                               [](const UsesAction& uses) { return "uses " + uses.kind; },
                               [](const ManualAction& manual) {
                                 return fmt::format("by hand, {}: {}", manual.by, trim(manual.instructions));
                               }},
                    step.step.action);
}

std::map<Intention, Names> intentions(const Situation& situation, const StepPlan& step) {
  const StepView view(situation, step);
  const Secrets secrets = placeholder_secrets(situation.plan.runbook());
  References references(situation, secrets);
  StartCheck check(situation, step, references);
  std::map<Intention, Names> groups;
  for (const auto& host : view.hosts()) {
    const HostState state = view.state_of(host);
    const auto skips = [&](const Item& item) {
      return std::holds_alternative<Skip>(check.clear(host, item, situation.now));
    };
    const auto is_open = [&](const Item& item) { return view.progress(host, item.key).is_open(); };
    const auto must_ask = [&](const Item& item) { return needs_asking(step, view.progress(host, item.key)); };
    const Intention intention = is_done(state)                              ? Intention::done
                                : std::ranges::any_of(step.items, is_open)  ? Intention::attach
                                : std::ranges::any_of(step.items, must_ask) ? Intention::ask
                                : std::ranges::all_of(step.items, skips)    ? Intention::skip
                                                                            : Intention::run;
    groups[intention].push_back(host);
  }
  return groups;
}

Value seconds_of(std::optional<Duration> duration) { return duration ? Value(seconds_in(*duration)) : Value(); }

PhasePreview preview_phase(const Situation& situation, const PhasePlan& phase, const Forecast& forecast,
                           const Review& review) {
  PhasePreview preview{&phase, forecast};
  for (const StepForecast& ahead : forecast.steps) {
    const StepPlan& step = *ahead.step;
    preview.steps.push_back({ahead, StepView(situation, step).hosts(), intentions(situation, step), action_of(step)});
  }
  for (const Criterion& criterion : phase.criteria()) {
    preview.criteria.push_back(
        {criterion.id, std::string(trim(judge_criterion(situation, phase, criterion).required))});
  }
  if (situation.state.phase(phase.id()).passed()) return preview;
  for (const Obstacle& obstacle : blockers(situation, phase, review)) preview.blocked_by.push_back(obstacle.message);
  return preview;
}

Value step_json(const StepPreview& preview) {
  const StepPlan& step = *preview.forecast.step;
  Value::Map would;
  for (const auto& [intention, hosts] : preview.intentions) would.emplace_back(name_of(intention), fold_nodes(hosts));
  return Value::Map{{"id", step.id()},
                    {"hosts", fold_nodes(preview.hosts)},
                    {"effect", name_of(step.step.effect)},
                    {"action", preview.action},
                    {"would", would},
                    {"irreversible", step.step.irreversible},
                    {"undo", step.can_undo()},
                    {"seconds", seconds_of(preview.forecast.duration)},
                    {"seconds_from", name_of(preview.forecast.source)}};
}

Value phase_json(const PhasePreview& preview) {
  Value::List steps;
  for (const StepPreview& step : preview.steps) steps.push_back(step_json(step));
  Value::List criteria;
  for (const auto& [id, required] : preview.criteria)
    criteria.emplace_back(Value::Map{{"id", id}, {"required", required}});
  const std::optional<bool>& fits = preview.forecast.fits_window;
  return Value::Map{{"id", preview.phase->id()},
                    {"owner", preview.phase->phase.owner},
                    {"steps", steps},
                    {"criteria", criteria},
                    {"blocked_by", Value::list_of(preview.blocked_by)},
                    {"seconds", seconds_of(preview.forecast.remaining)},
                    {"window_holds", fits ? Value(*fits) : Value()}};
}

}  // namespace

std::vector<PhasePreview> preview(const Situation& situation, const State& rehearsal, const PhasePlan* only) {
  const Review review = review_edits(situation);
  const std::vector<Forecast> forecasts = forecast(situation, &rehearsal);
  std::vector<PhasePreview> previews;
  std::size_t index = 0;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const Forecast& ahead = forecasts[index++];
    if (only == nullptr || only == &phase) previews.push_back(preview_phase(situation, phase, ahead, review));
  }
  return previews;
}

Value preview_json(const std::vector<PhasePreview>& phases) {
  Value::List all;
  for (const PhasePreview& phase : phases) all.push_back(phase_json(phase));
  return Value::Map{{"phases", all}};
}

}  // namespace migrate::app
