#include "orchestrator/engine/readiness/blockers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/advice.hpp"
#include "orchestrator/engine/readiness/attempt_spec.hpp"
#include "orchestrator/engine/readiness/explain.hpp"

namespace migrate::engine {
namespace {

std::vector<Obstacle> leftovers(const Situation& situation, const PhasePlan& phase) {
  std::vector<Obstacle> obstacles;
  if (situation.state.phase(phase.id()).last_void == 0) return obstacles;
  for (const StepPlan& step : phase.steps) {
    if (step.step.effect != Effect::change) continue;
    const StepView view(situation, step);
    Names hosts = view.hosts();
    std::erase_if(hosts, [&](const std::string& host) {
      return std::ranges::none_of(step.items, [&](const Item& item) {
        const Unit& unit = view.unit(host, item.key);
        return unit.voided && unit.state == HostState::unknown;
      });
    });
    if (hosts.empty()) continue;
    obstacles.push_back(
        {Exit::unknown,
         fmt::format("step {} changed {}, and the rollback did not undo it; say whether to run it again or keep it",
                     step.id(), fold_nodes(hosts)),
         fmt::format(
             "migrate redo {0} --hosts {1} --reason WHY\nmigrate resolve {0} --hosts {1} --outcome ok --reason WHY",
             step.id(), hosts_word(hosts))});
  }
  return obstacles;
}

std::vector<Obstacle> foreign_exclusions(const Situation& situation, const PhasePlan& phase) {
  if (situation.state.excluded.empty()) return {};
  std::set<std::string> used;
  const auto note = [&](const Names& hosts) {
    for (const auto& host : hosts) {
      if (situation.state.excluded.contains(host) && !is_excluded_for(situation, phase, host)) used.insert(host);
    }
  };
  for (const StepPlan& step : phase.steps) {
    note(step.selection->hosts);
    note(situation.plan.parameter_hosts(step));
  }
  for (const MetricName& name : phase.judged) note(situation.plan.step(name.step).selection->hosts);
  if (used.empty()) return {};
  const std::string hosts = fold_nodes({used.begin(), used.end()});
  return {
      {Exit::blocked,
       fmt::format("{} was excluded by the owner of another phase; whether {} goes on without it is for {} to decide",
                   hosts, phase.id(), phase.phase.owner),
       fmt::format("migrate exclude {0} --phase {1} --reason WHY\nmigrate include {0} --phase {1} --reason WHY",
                   shell_quote(hosts), phase.id())}};
}

std::vector<Obstacle> rejections(const State& state, const PhasePlan& phase, const std::string& option) {
  std::vector<Obstacle> obstacles;
  for (const auto& [person, rejection] : state.phase(phase.id()).rejections) {
    if (!state.roster.people.contains(person)) continue;  // taken off the record by an amendment
    obstacles.push_back(
        {Exit::blocked,
         fmt::format("{} rejected {}: {}. It is held until they approve", person, phase.id(), rejection.act.by.reason),
         fmt::format("migrate approve {}{} --as {} --reason WHY", phase.id(), option, shell_quote(person))});
  }
  return obstacles;
}

std::optional<Obstacle> hold_for_people(const Situation& situation, const StepPlan& step) {
  const PhasePlan& phase = step.phase;
  if (step.step.irreversible) {
    const auto rejected = rejections(situation.state, phase, " --step " + step.id());
    if (!rejected.empty()) return rejected.front();
    if (!is_approved(situation, step)) {
      return Obstacle{
          Exit::waiting,
          fmt::format("step {} cannot be undone, and waits for the approval of {}", step.id(), phase.phase.owner),
          fmt::format("migrate approve {} --step {} --reason WHY", phase.id(), step.id())};
    }
  }
  if (const ManualAction* manual = step.manual()) {
    return Obstacle{Exit::waiting,
                    fmt::format("step {} is work for {}: {}", step.id(), manual->by, trim(manual->instructions)),
                    fmt::format("migrate attest {} {} --reason WHAT", phase.id(), step.id())};
  }
  return std::nullopt;
}

std::vector<Obstacle> holds_on(const Situation& situation, const StepPlan& step, const StepView& view) {
  const Secrets secrets = placeholder_secrets(situation.plan.runbook());
  Inputs inputs(situation, secrets);
  StartCheck check(situation, step, inputs);
  // Hosts that are measured together start together, so any of them can hold the rest.
  const bool all_go_again = step.together() && step.reads() && !view.complete();
  for (const Item& item : step.items) {
    bool prepared = false;
    for (const auto& host : view.hosts()) {
      const Unit& unit = view.unit(host, item.key);
      const HostState state = view.state_of(unit);
      if (unit.open || state == HostState::skipped || (state == HostState::ok && !all_go_again)) continue;
      const Clearance clearance = check.clear(host, item, situation.now);
      if (const auto* obstacle = std::get_if<Obstacle>(&clearance)) return {*obstacle};
      if (std::holds_alternative<Skip>(clearance) || (step.together() && std::exchange(prepared, true))) continue;
      const auto work = prepare(situation, inputs, step, step.together() ? view.hosts() : Names{host}, item);
      if (!work)
        return {lacks_input(step, {step.together() ? work.error().message : host + ": " + work.error().message})};
    }
  }
  return {};
}

PhaseState state_for(Exit exit) {
  if (exit == Exit::failed || exit == Exit::unknown) return PhaseState::failed;
  return exit == Exit::blocked ? PhaseState::blocked : PhaseState::waiting;
}

}  // namespace

std::vector<Obstacle> gaps_in(const Plan& plan, const PhasePlan& phase) {
  std::vector<Obstacle> obstacles;
  if (phase.phase.owner.empty()) {
    obstacles.push_back(
        {Exit::blocked, fmt::format("{} has no owner; give it `owner: LAYER`", phase.id()), run_again(phase.id())});
  }
  Names unowned;
  for (const Layer& layer : plan.runbook().owners) {
    if (layer.people.empty() && phase.names_layer(layer.name)) unowned.push_back(layer.name);
  }
  if (!unowned.empty()) {
    obstacles.push_back(
        {Exit::blocked,
         fmt::format("{} needs an owner for '{}', and nobody is assigned; name someone under "
                     "owners.{}.people",
                     phase.id(), join(unowned, "', '"), unowned.size() == 1 ? unowned.front() : "LAYER"),
         "migrate owners\n" + run_again(phase.id())});
  }
  if (phase.criteria().empty() && phase.approval_rules().empty()) {
    obstacles.push_back({Exit::blocked,
                         fmt::format("{} has {}; give it `gate:` with at least one criterion or an approval",
                                     phase.id(), phase.phase.gate ? "an empty gate" : "no gate"),
                         run_again(phase.id())});
  }
  return obstacles;
}

std::vector<Obstacle> blockers(const Situation& situation, const PhasePlan& phase, const Review& review) {
  const State& state = situation.state;
  std::vector<Obstacle> obstacles = gaps_in(situation.plan, phase);
  append(obstacles, amendment_needed(review));
  if (state.phase(phase.id()).rolling_back) {
    const auto first =
        std::ranges::find_if(phase.before, [&](const auto* one) { return state.phase(one->id()).rolling_back; });
    const std::string& id = first == phase.before.end() ? phase.id() : (*first)->id();
    obstacles.push_back({Exit::blocked, fmt::format("the rollback of {} has not ended", id),
                         fmt::format("migrate rollback {} --reason WHY", id)});
    return obstacles;
  }
  Names open;
  for (const PhasePlan* earlier : phase.before) {
    if (!state.phase(earlier->id()).passed) open.push_back(earlier->id());
  }
  if (!open.empty()) {
    obstacles.push_back({Exit::blocked,
                         fmt::format("{} follows {}, whose {} not passed", phase.id(), join(open, ", "),
                                     open.size() == 1 ? "gate has" : "gates have"),
                         run_again(open.front())});
    return obstacles;
  }
  append(obstacles, foreign_exclusions(situation, phase));
  append(obstacles, leftovers(situation, phase));
  return obstacles;
}

std::optional<Obstacle> outside_window(const PhasePlan& phase, Time now) {
  const auto& window = phase.phase.window;
  if (window && window->start && now < *window->start) {
    return Obstacle{
        Exit::blocked,
        fmt::format("the window of {} opens at {}; no change starts before", phase.id(), format_time(*window->start)),
        run_again(phase.id())};
  }
  if (window && window->end && now >= *window->end) {
    return Obstacle{Exit::blocked,
                    fmt::format("the window of {} closed at {}, so no new change starts; to go on, edit `window`",
                                phase.id(), format_time(*window->end)),
                    "migrate amend --reason WHY\n" + run_again(phase.id())};
  }
  return std::nullopt;
}

bool left_out_of_rehearsal(const Situation& situation, const StepPlan& step) {
  const auto was_left_out = [&](const std::string& id) {
    return StepView(situation, situation.plan.step(id)).hosts_by_state().contains(HostState::skipped);
  };
  return situation.state.migration.rehearsal &&
         (step.manual() != nullptr || step.step.irreversible || (!step.reads() && !step.step.rehearse) ||
          std::ranges::any_of(step.sources, was_left_out));
}

StartCheck::StartCheck(const Situation& situation, const StepPlan& step, Inputs& inputs)
    : step_(step), inputs_(inputs), rehearsal_(situation.state.migration.rehearsal) {
  left_out_ = left_out_of_rehearsal(situation, step);
  hold_ = hold_for_people(situation, step);
}

Clearance StartCheck::clear(const std::string& host, const Item& item, Time now) {
  if (left_out_) return Skip{"not part of a rehearsal"};
  if (step_.step.when) {
    bool too_young = false;
    const auto wanted = inputs_.holds(*step_.step.when, host, item, &too_young);
    if (too_young) {
      return Obstacle{Exit::waiting, fmt::format("step {} waits: {}", step_.id(), wanted.error().message),
                      run_again(step_.phase.id())};
    }
    if (!wanted) return lacks_input(step_, wanted.error());
    if (!*wanted) return Skip{"`when` is false"};
  }
  if (!step_.reads() && !rehearsal_ && step_.manual() == nullptr) {
    if (auto closed = outside_window(step_.phase, now)) return *closed;
  }
  if (hold_) return *hold_;
  return Go{};
}

bool may_change(const Situation& situation, const StepPlan& step) {
  return (situation.state.migration.rehearsal || !outside_window(step.phase, situation.now)) &&
         !hold_for_people(situation, step);
}

std::vector<Obstacle> step_obstacles(const Situation& situation, const StepPlan& step) {
  const StepView view(situation, step);
  if (const auto few = view.too_few_hosts()) {
    Names gone = step.selection->hosts;
    std::erase_if(gone, [&](const std::string& host) { return !situation.state.excluded.contains(host); });
    return {{Exit::blocked, *few,
             gone.empty() ? "migrate nodes " + shell_quote(step.step.hosts)
                          : fmt::format("migrate include {} --reason WHY", hosts_word(gone))}};
  }
  std::vector<Obstacle> obstacles = bad_results(step, view);
  append(obstacles, holds_on(situation, step, view));
  return obstacles;
}

std::vector<Obstacle> criterion_obstacles(const Situation& situation, const PhasePlan& phase, const GateResult& gate) {
  std::vector<Obstacle> obstacles;
  for (const CriterionResult& result : gate.criteria) {
    if (holds(result.verdict)) continue;
    const auto* attestation = std::get_if<Attestation>(&result.criterion->test);
    if (attestation == nullptr || !result.waiting) {
      obstacles.push_back(missed_criterion(situation, phase, result));
      continue;
    }
    obstacles.push_back({Exit::waiting,
                         fmt::format("criterion {} waits for {} to attest{}: {}", result.criterion->id, attestation->by,
                                     result.verdict == Verdict::stale ? " again, since the last word is stale" : "",
                                     trim(attestation->statement)),
                         fmt::format("migrate attest {} {} --reason WHAT", phase.id(), result.criterion->id)});
  }
  return obstacles;
}

std::vector<Obstacle> approval_obstacles(const Situation& situation, const PhasePlan& phase, const GateResult& gate) {
  std::vector<Obstacle> obstacles = rejections(situation.state, phase, "");
  for (const ApprovalResult& approval : gate.approvals) {
    if (approval.complete()) continue;
    const ApprovalRule& rule = *approval.rule;
    const Roster& roster = situation.state.roster;
    const auto eligible = std::ranges::count_if(roster.people, [&](const auto& person) {
      const Decision who{.person = person.first, .login = person.second.login, .key = person.second.key};
      return owns(roster, who.person, rule.by) && !(rule.independent && ran_steps(situation.state, phase, who));
    });
    if (eligible < rule.count) {
      obstacles.push_back(
          {Exit::waiting,
           fmt::format("{} waits for {} by {}, but only {} of its people can give one; add someone to that layer",
                       phase.id(), describe(rule), rule.by, eligible),
           "migrate owners\nmigrate amend --reason WHY"});
      continue;
    }
    obstacles.push_back(
        {Exit::waiting,
         fmt::format("{} waits for approval by {}: {} of {} given{}", phase.id(), rule.by, approval.given.size(),
                     rule.count, rule.independent ? ", by people who did not run its steps" : ""),
         fmt::format("migrate gate {0}\nmigrate approve {0} --reason WHY", phase.id())});
  }
  return obstacles;
}

Standing standing_of(const Situation& situation, const PhasePlan& phase, const Review& review, bool run_alive) {
  const State& state = situation.state;
  const PhaseRecord& record = state.phase(phase.id());
  const bool edited = std::ranges::find(review.phases, &phase, &PhaseEdits::phase) != review.phases.end();
  if (record.passed) return {PhaseState::passed, edited ? amendment_needed(review) : std::vector<Obstacle>{}};
  const bool is_this_run = state.run.mode == RunMode::run ? state.run.phase == phase.id()
                                                          : state.run.mode == RunMode::rollback && record.rolling_back;
  if (run_alive && state.run.started != 0 && is_this_run)
    return {PhaseState::running, {{Exit::ok, "", "migrate status --watch"}}};

  std::vector<Obstacle> obstacles = blockers(situation, phase, review);
  const Obstacle go_on{Exit::ok, "", run_again(phase.id())};
  if (record.rolling_back) return {PhaseState::interrupted, obstacles};
  if (record.rolled_back) return {PhaseState::rolled_back, obstacles.empty() ? std::vector{go_on} : obstacles};
  if (!obstacles.empty()) return {PhaseState::blocked, obstacles};
  if (record.interrupted) {
    return {
        PhaseState::interrupted,
        {{Exit::interrupted, fmt::format("the run of {} stopped midway; commands that it started go on", phase.id()),
          run_again(phase.id())}}};
  }
  if (!record.begun) return {PhaseState::pending, {go_on}};
  if (const StepPlan* step = first_incomplete(situation, phase)) {
    obstacles = step_obstacles(situation, *step);
    if (obstacles.empty()) return {PhaseState::pending, {go_on}};
    return {state_for(gravest(obstacles)), obstacles};
  }
  const GateResult gate = judge_gate(situation, phase);
  obstacles = criterion_obstacles(situation, phase, gate);
  append(obstacles, approval_obstacles(situation, phase, gate));
  if (!obstacles.empty()) return {state_for(gravest(obstacles)), obstacles};
  return {PhaseState::waiting,
          {{Exit::ok, fmt::format("the gate of {} holds; a run records that it has passed", phase.id()),
            run_again(phase.id())}}};
}

Secrets placeholder_secrets(const Runbook& runbook) {
  Secrets secrets;
  for (const Secret& secret : runbook.secrets) secrets[secret.name] = "********";
  return secrets;
}

}  // namespace migrate::engine
