#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/engine/log/advice.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"
#include "orchestrator/engine/run/step_runner.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

Exit validate(const Invocation& invocation) {
  const Plan plan(load(invocation));
  std::size_t steps = 0;
  std::set<std::string> hosts;
  Names warnings;
  for (const PhasePlan& phase : plan.phases()) {
    steps += phase.steps.size();
    for (const StepPlan& step : phase.steps) hosts.insert(step.selection->hosts.begin(), step.selection->hosts.end());
    for (const Obstacle& gap : gaps_in(plan, phase)) warnings.push_back(gap.message);
  }
  if (!invocation.json) {
    print_line(fmt::format("{} is valid: {}, {}, {}", plan.runbook().name, count_of(plan.phases().size(), "phase"),
                           count_of(steps, "step"), count_of(hosts.size(), "host")),
               Style::good);
    for (const auto& warning : warnings) print_wrapped("will block: " + warning, 0, Style::warning);
  }
  return answer(invocation,
                Value::Map{{"valid", true},
                           {"name", plan.runbook().name},
                           {"phases", plan.phases().size()},
                           {"steps", steps},
                           {"hosts", hosts.size()},
                           {"warnings", Value::list_of(warnings)}},
                {{Exit::ok, "", "migrate plan"}});
}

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

Names traits_of(const StepPlan& step, std::size_t hosts) {
  const Step& source = step.step;
  Names traits{word(source.effect)};
  if (source.for_each) traits.push_back(count_of(step.items.size(), "item"));
  Names sizes;
  for (std::size_t index = 0; index < source.batch.size(); ++index)
    sizes.push_back(std::to_string(batch_size(source, index, hosts)));
  if (!sizes.empty()) traits.push_back("batches of " + join(sizes, " then "));
  if (source.sudo) traits.emplace_back("sudo");
  if (source.reboot) traits.emplace_back("reboots");
  if (source.irreversible) traits.emplace_back("irreversible");
  if (source.effect == Effect::change && !source.irreversible && !step.can_undo()) traits.emplace_back("no undo");
  return traits;
}

// What `run` would do on each host, by the engine's own rules.
std::map<std::string, Names> intentions(const Situation& situation, const StepPlan& step) {
  const StepView view(situation, step);
  const Secrets secrets = placeholder_secrets(situation.plan.runbook());
  Inputs inputs(situation, secrets);
  StartCheck check(situation, step, inputs);
  std::map<std::string, Names> groups;
  for (const auto& host : view.hosts()) {
    const HostState state = view.state_of(host);
    const auto skips = [&](const Item& item) {
      return std::holds_alternative<Skip>(check.clear(host, item, situation.now));
    };
    const auto is_open = [&](const Item& item) { return view.unit(host, item.key).open; };
    const auto must_ask = [&](const Item& item) { return needs_asking(step, view.unit(host, item.key)); };
    const char* intention = is_done(state)                              ? "done"
                            : std::ranges::any_of(step.items, is_open)  ? "attach"
                            : std::ranges::any_of(step.items, must_ask) ? "ask"
                            : std::ranges::all_of(step.items, skips)    ? "skip"
                                                                        : "run";
    groups[intention].push_back(host);
  }
  return groups;
}

Value seconds_of(std::optional<Duration> duration) { return duration ? Value(seconds_in(*duration)) : Value(); }

Value show_step(const Situation& situation, const StepForecast& forecast, bool as_text) {
  const StepPlan& step = *forecast.step;
  const Names hosts = StepView(situation, step).hosts();
  const Names traits = traits_of(step, hosts.size());
  Value::Map would;
  Names where;
  for (const auto& [intention, names] : intentions(situation, step)) {
    would.emplace_back(intention, fold_nodes(names));
    where.push_back(step.manual() == nullptr ? fmt::format("{} on {}", intention, fold_nodes(names))
                    : intention == "run"     ? "wait"
                                             : intention);
  }
  if (as_text) {
    const bool timed = forecast.duration && forecast.source != "done";
    print("  " + step.id(), Style::strong);
    print_line(step.step.title.empty() ? "" : "  " + step.step.title);
    print_wrapped(
        fmt::format("{} ({}){}", join(where, "; "), join(traits, ", "),
                    timed ? fmt::format("; takes {} ({})", format_duration(*forecast.duration), forecast.source) : ""),
        6);
    print_wrapped(action_of(step), 6, Style::faint);
  }
  return Value::Map{{"id", step.id()},
                    {"hosts", fold_nodes(hosts)},
                    {"effect", word(step.step.effect)},
                    {"action", action_of(step)},
                    {"would", would},
                    {"irreversible", step.step.irreversible},
                    {"undo", step.can_undo()},
                    {"seconds", seconds_of(forecast.duration)},
                    {"seconds_from", forecast.source}};
}

void print_forecast(const Phase& phase, const Forecast& forecast) {
  if (forecast.remaining == Duration{0} && !phase.window) return;
  std::string text = fmt::format("forecast: {}", format_duration(forecast.remaining));
  if (forecast.unknown > 0) text += fmt::format(", plus {} without an estimate", count_of(forecast.unknown, "step"));
  if (phase.window && phase.window->end) {
    const char* verdict = !forecast.window_holds   ? "may or may not hold"
                          : *forecast.window_holds ? "holds"
                                                   : "does not hold";
    text += fmt::format("; from {} to {}. The window, which closes at {}, {}",
                        format_time(std::chrono::floor<std::chrono::seconds>(forecast.start)),
                        format_time(std::chrono::floor<std::chrono::seconds>(forecast.end)),
                        format_time(*phase.window->end), verdict);
  }
  print_wrapped(text, 2, forecast.window_holds == false ? Style::bad : Style::plain);
}

Value show_phase(const Situation& situation, const PhasePlan& phase, const Forecast& forecast, const Review& review,
                 bool as_text) {
  const bool passed = situation.state.phase(phase.id()).passed;
  if (as_text)
    print_line(
        fmt::format("{}  (owner: {})", title_of(phase.phase), phase.phase.owner.empty() ? "none" : phase.phase.owner),
        Style::strong);
  Value::List steps;
  for (const StepForecast& step : forecast.steps) steps.push_back(show_step(situation, step, as_text));
  Value::List criteria;
  for (const Criterion& criterion : phase.criteria()) {
    const std::string required(trim(judge_criterion(situation, phase, criterion).required));
    criteria.emplace_back(Value::Map{{"id", criterion.id}, {"required", required}});
    if (as_text) print_wrapped(fmt::format("gate {}: {}", criterion.id, required), 2);
  }
  Names blocked;
  for (const Obstacle& obstacle : passed ? std::vector<Obstacle>{} : blockers(situation, phase, review))
    blocked.push_back(obstacle.message);
  if (as_text) {
    for (const ApprovalRule& rule : phase.approval_rules()) {
      print_wrapped(fmt::format("gate: {} by {}", describe(rule), rule.by), 2);
    }
    if (!passed) print_forecast(phase.phase, forecast);
    for (const auto& message : blocked) print_wrapped("blocked: " + message, 2, Style::warning);
    print_line();
  }
  return Value::Map{{"id", phase.id()},
                    {"owner", phase.phase.owner},
                    {"steps", steps},
                    {"criteria", criteria},
                    {"blocked_by", Value::list_of(blocked)},
                    {"seconds", seconds_of(forecast.remaining)},
                    {"window_holds", forecast.window_holds ? Value(*forecast.window_holds) : Value()}};
}

Exit plan(const Invocation& invocation) {
  const Session session(invocation, Session::Access::read);
  const PhasePlan* only = invocation.has("phase") ? &session.phase(invocation.text("phase")) : nullptr;
  Invocation rehearsing = invocation;
  rehearsing.rehearsal = true;
  const Ledger rehearsal(state_folder(rehearsing), false);
  const Situation situation = session.situation();
  const Review review = review_edits(situation);
  const std::vector<Forecast> forecasts = forecast(situation, &rehearsal.state());
  Value::List phases;
  std::string next;
  std::size_t index = 0;
  for (const PhasePlan& phase : session.plan().phases()) {
    const Forecast& ahead = forecasts[index++];
    if (only != nullptr && only != &phase) continue;
    phases.push_back(show_phase(situation, phase, ahead, review, !invocation.json));
    if (next.empty() && !situation.state.phase(phase.id()).passed) next = run_again(phase.id());
  }
  return answer(invocation, Value::Map{{"phases", phases}}, {{Exit::ok, "", next}});
}

}  // namespace

std::vector<Command> plan_commands() {
  return {
      {"validate", "Check the runbook and the inventory", {}, {"migrate validate"}, validate},
      {"plan",
       "Show what would run where, and how long it should take",
       {{"phase", "PHASE", "Only this phase"}},
       {"migrate plan", "migrate plan phase4"},
       plan},
  };
}

}  // namespace migrate::cli
