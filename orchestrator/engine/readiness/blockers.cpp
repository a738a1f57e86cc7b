#include "orchestrator/engine/readiness/blockers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include <functional>
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/readiness/attempt_spec.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"
#include "orchestrator/engine/readiness/other_waves.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"

namespace migrate::engine {
namespace {

// Those on which `test` is true of an item. A failed item's leftovers are its group's concern.
template <typename Test>
Names hosts_where(const State& state, const StepView& view, Test test) {
  std::set<std::string> found;
  for (const Item& item : view.items()) {
    if (has_failed(state, view.step(), item.key)) continue;
    for (const auto& host : view.hosts_of(item)) {
      if (test(view.progress(host, item.key))) found.insert(host);
    }
  }
  return {found.begin(), found.end()};
}

bool has_undo_in_doubt(const HostProgress& progress) {
  const HostState undo = progress.undo_state();
  return progress.is_left_over() && (undo == HostState::unknown || undo == HostState::running);
}

// Rule 8: the changes that a rollback did not undo.
std::vector<Obstacle> leftovers(const Situation& situation, const PhasePlan& phase) {
  std::vector<Obstacle> obstacles;
  if (situation.state.phase(phase.id()).last_rollback == 0) return obstacles;
  for (const StepPlan& step : phase.steps) {
    if (step.step.effect != Effect::change) continue;
    const StepView view(situation, step);
    const Names hosts = hosts_where(situation.state, view, std::mem_fn(&HostStateMachine::is_left_over));
    if (hosts.empty()) continue;
    if (const Names undoing = hosts_where(situation.state, view, has_undo_in_doubt); !undoing.empty()) {
      obstacles.push_back(
          {Exit::unknown,
           fmt::format("the undo of step {} may have run on {}. Roll back again to collect it, or look at "
                       "the host and say whether the change is still there",
                       step.id(), fold_nodes(undoing)),
           {advice::rollback(phase.id()), advice::undone_by_hand(step.id(), undoing),
            advice::keep_change(step.id(), undoing)},
           Cause::change_left_over});
      continue;
    }
    obstacles.push_back(
        {Exit::unknown,
         fmt::format("step {} changed {}, and the rollback did not undo it; say whether to run it again or keep it",
                     step.id(), fold_nodes(hosts)),
         {advice::redo(step.id(), hosts), advice::keep_change(step.id(), hosts)},
         Cause::change_left_over});
  }
  return obstacles;
}

Obstacle unfinished_rollback(const State& state, const PhasePlan& phase) {
  const auto first =
      std::ranges::find_if(phase.before, [&](const auto* one) { return state.phase(one->id()).rolling_back(); });
  const std::string& id = first == phase.before.end() ? phase.id() : (*first)->id();
  return {Exit::blocked,
          fmt::format("the rollback of {} has not ended", id),
          {advice::rollback(id)},
          Cause::rollback_unfinished};
}

std::optional<Obstacle> earlier_gates_open(const State& state, const PhasePlan& phase) {
  Names open;
  for (const PhasePlan* earlier : phase.before) {
    if (!state.phase(earlier->id()).passed()) open.push_back(earlier->id());
  }
  if (open.empty()) return std::nullopt;
  return Obstacle{Exit::blocked,
                  fmt::format("{} follows {}, whose {} not passed", phase.id(), join(open, ", "),
                              open.size() == 1 ? "gate has" : "gates have"),
                  {advice::run(open.front())},
                  Cause::earlier_gate_open};
}

// The first thing that would keep a run from starting the step for these items, where it has yet to run.
std::optional<Obstacle> start_obstacle(const Situation& situation, const StepView& view, std::span<const Item> items) {
  const StepPlan& step = view.step();
  const Secrets secrets = placeholder_secrets(situation.plan.runbook());
  References references(situation, secrets);
  StartCheck check(situation, step, references);
  // Hosts that are measured together start together, so even one that is ok can keep the rest from starting.
  const bool all_go_again = step.together() && step.reads() && !view.complete();
  for (const Item& item : items) {
    bool specified = false;
    for (const auto& host : view.hosts_of(item)) {
      const HostProgress& progress = view.progress(host, item.key);
      const HostState state = view.state_of(progress, item);
      if (progress.is_open() || state == HostState::skipped || (state == HostState::ok && !all_go_again)) continue;
      const Clearance clearance = check.clear(host, item, situation.now);
      if (const auto* obstacle = std::get_if<Obstacle>(&clearance)) return *obstacle;
      if (std::holds_alternative<Skip>(clearance) || item.is_placeholder() ||
          (step.together() && std::exchange(specified, true)))
        continue;
      const auto spec =
          specify_attempt(situation, references, step, step.together() ? view.hosts_of(item) : Names{host}, item);
      if (spec) continue;
      const MissingInput missing = step.together() ? spec.error() : spec.error().within(host);
      return missing_input(step, step.has_separate_items() ? missing.within("item " + item.key) : missing);
    }
  }
  return std::nullopt;
}

std::vector<Obstacle> obstacles_for(const Situation& situation, const StepView& view, std::span<const Item> due) {
  const StepPlan& step = view.step();
  if (const auto few = view.too_few_hosts()) {
    Names gone = step.selection->hosts;
    std::erase_if(gone, [&](const std::string& host) { return !situation.state.excluded.contains(host); });
    std::vector<Advice> next{gone.empty() ? advice::nodes(step.step.item_hosts ? "all" : step.step.hosts)
                                          : decided_in(situation, step.phase, advice::include(gone))};
    if (!gone.empty() && step.step.min_hosts)
      next.insert(next.begin(), decided_in(situation, step.phase, advice::reinstate(gone)));
    if (step.step.once && !view.hosts().empty()) next.push_back(advice::redo(step.id()));
    if (step.step.item_hosts) next.push_back(advice::leave(step.group_id(), "ITEM"));
    return {{Exit::blocked, *few, next, Cause::too_few_hosts}};
  }
  std::vector<Obstacle> obstacles = bad_results(situation, view);
  if (auto obstacle = start_obstacle(situation, view, due)) obstacles.push_back(std::move(*obstacle));
  return obstacles;
}

// Each item is held up at the step that it has reached.
std::vector<Obstacle> group_obstacles(const Situation& situation, const StepPlan& member) {
  std::map<const StepPlan*, std::vector<Item>> due;
  const StepView of_member(situation, member);
  for (const Item& item : of_member.items()) {
    if (!has_failed(situation.state, member, item.key))
      due[first_incomplete(situation, member.peers, item)].push_back(item);
  }
  std::vector<Obstacle> obstacles;
  for (const StepPlan* step : member.peers) {
    const StepView view(situation, *step);
    if (!due.contains(step) && (situation.state.excluded.empty() || !view.too_few_hosts())) continue;
    for (Obstacle& obstacle : obstacles_for(situation, view, due[step])) {
      if (std::ranges::find(obstacles, obstacle.message, &Obstacle::message) == obstacles.end())
        obstacles.push_back(std::move(obstacle));
    }
  }
  append(obstacles, failed_items(situation, member));
  return obstacles;
}

Obstacle missing_approvals(const State& state, const PhasePlan& phase, const ApprovalResult& approval) {
  const ApprovalRule& rule = *approval.rule;
  const auto eligible = std::ranges::count_if(state.roster.people, [&](const auto& person) {
    const Decision who{.person = person.first, .login = person.second.login, .key = person.second.key};
    return owns(state.roster, who.person, rule.by) && !(rule.independent && ran_steps(state, phase, who));
  });
  if (eligible < rule.count) {
    return {Exit::waiting,
            fmt::format("{} waits for {} by {}, but only {} of its people can give one; add someone to that layer",
                        phase.id(), describe(rule), rule.by, eligible),
            {advice::owners(), advice::amend()},
            Cause::awaits_approval};
  }
  return {Exit::waiting,
          fmt::format("{} waits for approval by {}: {} of {} given{}", phase.id(), rule.by, approval.given.size(),
                      rule.count, rule.independent ? ", by people who did not run its steps" : ""),
          {advice::gate(phase.id()), advice::approve(phase.id())},
          Cause::awaits_approval};
}

}  // namespace

std::vector<Obstacle> gaps_in(const Plan& plan, const PhasePlan& phase) {
  std::vector<Obstacle> obstacles;
  if (phase.phase.owner.empty()) {
    obstacles.push_back({Exit::blocked,
                         fmt::format("{} has no owner; give it `owner: LAYER`", phase.id()),
                         {advice::run(phase.id())},
                         Cause::no_owner});
  }
  Names unowned;
  for (const Layer& layer : plan.runbook().owners) {
    if (layer.people.empty() && phase.names_layer(layer.name)) unowned.push_back(layer.name);
  }
  if (!unowned.empty()) {
    obstacles.push_back(
        {Exit::blocked,
         fmt::format("{} needs an owner for '{}', and nobody is assigned; name someone under owners.{}.people",
                     phase.id(), join(unowned, "', '"), unowned.size() == 1 ? unowned.front() : "LAYER"),
         {advice::owners(), advice::run(phase.id())},
         Cause::no_owner});
  }
  if (phase.criteria().empty() && phase.approval_rules().empty()) {
    obstacles.push_back({Exit::blocked,
                         fmt::format("{} has {}; give it `gate:` with at least one criterion or an approval",
                                     phase.id(), phase.phase.gate ? "an empty gate" : "no gate"),
                         {advice::run(phase.id())},
                         Cause::no_gate});
  }
  return obstacles;
}

std::vector<Obstacle> exclusions_by_others(const Situation& situation, const PhasePlan& phase) {
  Names hosts;
  for (const auto& [host, since] : situation.state.excluded) {
    if (situation.plan.hosts_used_by(phase).contains(host) && !is_excluded_for(situation, phase, host))
      hosts.push_back(host);
  }
  if (hosts.empty()) return {};
  return {
      {Exit::blocked,
       fmt::format("{} was excluded by the owner of another phase; whether {} goes on without it is for {} to decide",
                   fold_nodes(hosts), phase.id(), phase.phase.owner),
       {advice::exclude(hosts, phase.id()), advice::include(hosts, phase.id())},
       Cause::excluded_by_others}};
}

std::vector<Obstacle> blockers(const Situation& situation, const PhasePlan& phase, const Review& review) {
  std::vector<Obstacle> obstacles = gaps_in(situation.plan, phase);
  append(obstacles, amendment_needed(review));
  if (situation.state.phase(phase.id()).rolling_back()) {
    obstacles.push_back(unfinished_rollback(situation.state, phase));
  } else if (auto open = earlier_gates_open(situation.state, phase)) {
    obstacles.push_back(std::move(*open));
  } else {
    append(obstacles, earlier_wave_open(situation.state, phase));
    for (const PhasePlan* earlier : phase.before) append(obstacles, unfinished_item_rollbacks(situation, *earlier));
    append(obstacles, unfinished_item_rollbacks(situation, phase));
    if (!review.needs_amend()) append(obstacles, changes_had_in_other_waves(review.after_moves(situation), phase));
    append(obstacles, exclusions_by_others(situation, phase));
    append(obstacles, leftovers(situation, phase));
  }
  return obstacles;
}

bool bears_on_run(const Situation& edited, const std::string& phase) {
  const PhasePlan* running = edited.plan.find_phase(phase);
  if (running == nullptr) return true;
  Review review = review_edits(edited);
  if (edited.plan.runbook().concurrent) {
    std::erase_if(review.phases, [&](const PhaseEdits& edits) {
      return edits.phase != running && !has(running->before, edits.phase);
    });
  }
  return review.needs_amend() || review.moves.any() || !review.phases.empty() ||
         !gaps_in(edited.plan, *running).empty() || earlier_gates_open(edited.state, *running);
}

std::vector<Obstacle> own_obstacles(const Situation& situation, const StepPlan& step) {
  const StepView view(situation, step);
  return obstacles_for(situation, view, view.items());
}

std::vector<Obstacle> step_obstacles(const Situation& situation, const StepPlan& step) {
  return step.step.group ? group_obstacles(situation, step) : own_obstacles(situation, step);
}

std::vector<Obstacle> criterion_obstacles(const Situation& situation, const PhasePlan& phase, const GateResult& gate) {
  std::vector<Obstacle> obstacles;
  for (const CriterionResult& result : gate.criteria) {
    if (is_met(result.verdict)) continue;
    const auto* attestation = std::get_if<Attestation>(&result.criterion->test);
    if (attestation == nullptr || !result.waiting) {
      obstacles.push_back(missed_criterion(situation, phase, result));
      continue;
    }
    obstacles.push_back({Exit::waiting,
                         fmt::format("criterion {} waits for {} to attest{}: {}", result.criterion->id, attestation->by,
                                     result.verdict == Verdict::stale ? " again, since the last word is stale" : "",
                                     trim(attestation->statement)),
                         {advice::attest(phase.id(), result.criterion->id)},
                         Cause::awaits_attestation});
  }
  return obstacles;
}

std::vector<Obstacle> gate_obstacles(const Situation& situation, const PhasePlan& phase, const GateResult& gate) {
  std::vector<Obstacle> obstacles = criterion_obstacles(situation, phase, gate);
  append(obstacles, rejections(situation.state, phase));
  for (const ApprovalResult& approval : gate.approvals) {
    if (!approval.complete()) obstacles.push_back(missing_approvals(situation.state, phase, approval));
  }
  return obstacles;
}

}  // namespace migrate::engine
