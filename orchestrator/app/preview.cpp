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

// Values that are known only at run time stay as they are written, so no secret is shown.
Names touched_by(const Situation& situation, const StepView& view) {
  constexpr std::size_t kLongest = 120;
  constexpr std::size_t kShown = 4;
  const auto* uses = std::get_if<UsesAction>(&view.step().step.action);
  if (uses == nullptr) return {};
  const Secrets none;
  References references(situation, none);
  Names touches;
  for (const auto& [name, source] : uses->with) {
    const auto spec = std::ranges::find(view.step().kind->params, name, &steps::ParamSpec::name);
    if (spec == view.step().kind->params.end() || spec->type == steps::ParamType::file) continue;
    Names values;
    for (const Item& item : view.items()) {
      const auto value = references.expand(source, "", item);
      const std::string text = value ? (value->is_null() ? "" : describe(Template(*value))) : describe(source);
      if (!text.empty() && text != describe(Template(spec->fallback)) && !has(values, text)) values.push_back(text);
      if (values.size() > kShown) break;
    }
    if (values.size() > kShown) values.back() = "...";
    if (!values.empty()) touches.push_back(fmt::format("{}: {}", name, excerpt_of(join(values, ", "), kLongest)));
  }
  if (const Names hosts = situation.plan.parameter_hosts(view.step()); !hosts.empty())
    touches.push_back("reaches " + fold_nodes(hosts));
  return touches;
}

std::map<Intention, Names> intentions(const Situation& situation, const StepView& view) {
  const StepPlan& step = view.step();
  const Secrets secrets = placeholder_secrets(situation.plan.runbook());
  References references(situation, secrets);
  StartCheck check(situation, step, references);
  const auto intention_for = [&](const std::string& host, const Item& item) {
    const HostProgress& progress = view.progress(host, item.key);
    if (is_done(view.state_of(progress, item))) return Intention::done;
    if (progress.is_open()) return Intention::attach;
    if (needs_asking(step, progress) || has_failed(situation.state, step, item.key)) return Intention::ask;
    return std::holds_alternative<Skip>(check.clear(host, item, situation.now)) ? Intention::skip : Intention::run;
  };
  std::map<std::string, std::set<Intention>> by_host;
  for (const Item& item : view.items()) {
    if (item.is_placeholder() && step.step.item_hosts) continue;
    for (const auto& host : view.hosts_of(item)) by_host[host].insert(intention_for(host, item));
  }
  std::map<Intention, Names> groups;
  for (const auto& host : view.hosts()) {
    for (const Intention intention :
         {Intention::attach, Intention::ask, Intention::run, Intention::skip, Intention::done}) {
      if (!by_host[host].contains(intention)) continue;
      groups[intention].push_back(host);
      break;
    }
  }
  return groups;
}

StepPreview preview_step(const Situation& situation, const StepForecast& ahead) {
  const StepPlan& step = *ahead.step;
  const StepView view(situation, step);
  StepPreview preview{ahead, view.hosts(), intentions(situation, view), action_of(step), touched_by(situation, view)};
  const bool is_unknown = step.list_source() && !found_list(situation.plan, situation.state, step);
  if (step.step.for_each && !is_unknown) {
    preview.items = std::ranges::count_if(view.items(), [](const Item& item) { return !item.is_placeholder(); });
  }
  if (is_unknown && step.step.item_hosts) preview.hosts.clear();
  preview.rounds = rounds_of(view);
  return preview;
}

Value seconds_of(std::optional<Duration> duration) { return duration ? Value(seconds_in(*duration)) : Value(); }

PhasePreview preview_phase(const Situation& situation, const PhasePlan& phase, const Forecast& forecast,
                           const Review& review) {
  PhasePreview preview{&phase, forecast};
  for (const StepForecast& ahead : forecast.steps) preview.steps.push_back(preview_step(situation, ahead));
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
                    {"seconds_from", name_of(preview.forecast.source)},
                    {"group", step.step.group ? Value(step.group_id()) : Value()},
                    {"items", preview.items ? Value(*preview.items) : Value()},
                    {"parallel", step.step.parallel},
                    {"touches", Value::list_of(preview.touches)}};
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
                    {"window_holds", fits ? Value(*fits) : Value()},
                    {"critical", preview.forecast.critical},
                    {"auto", preview.phase->phase.automatic},
                    {"locks", Value::list_of(preview.phase->phase.locks)}};
}

}  // namespace

std::vector<PhasePreview> preview(const Situation& situation, const State& rehearsal,
                                  const std::vector<const PhasePlan*>& only) {
  const Review review = review_edits(situation);
  const std::vector<Forecast> forecasts = forecast(situation, &rehearsal);
  std::vector<PhasePreview> previews;
  std::size_t index = 0;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const Forecast& ahead = forecasts[index++];
    if (only.empty() || has(only, &phase)) previews.push_back(preview_phase(situation, phase, ahead, review));
  }
  return previews;
}

Value preview_json(const std::vector<PhasePreview>& phases) {
  Value::List all;
  for (const PhasePreview& phase : phases) all.push_back(phase_json(phase));
  return Value::Map{{"phases", all}};
}

}  // namespace migrate::app
