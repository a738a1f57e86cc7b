#include "orchestrator/engine/readiness/status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "inventory/node_set.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"

namespace migrate::engine {
namespace {

bool is_being_run(const State& state, const PhasePlan& phase) {
  const CurrentRun& own = state.run_of(phase.id());
  if (own.started != 0 && own.mode == RunMode::run) return true;
  const auto is_rollback = [&](const PhasePlan* one) { return state.run_of(one->id()).mode == RunMode::rollback; };
  return (is_rollback(&phase) || std::ranges::any_of(phase.before, is_rollback)) &&
         (state.phase(phase.id()).rolling_back() || is_rollback(&phase));
}

PhaseStatus ready_to_run(PhaseState state, const PhasePlan& phase) {
  return {state, {{Exit::ok, "", {advice::run(phase.id())}}}};
}

PhaseStatus stopped_by(std::vector<Obstacle> obstacles) {
  const Exit exit = gravest(obstacles);
  const PhaseState state = exit == Exit::failed || exit == Exit::unknown ? PhaseState::failed
                           : exit == Exit::blocked                       ? PhaseState::blocked
                                                                         : PhaseState::waiting;
  return {state, std::move(obstacles)};
}

// For a phase that has begun and is not blocked: the first step that is incomplete decides, or else the gate.
PhaseStatus status_of_open(const Situation& situation, const PhasePlan& phase) {
  if (const StepPlan* step = first_incomplete(situation, phase)) {
    std::vector<Obstacle> obstacles = step_obstacles(situation, *step);
    return obstacles.empty() ? ready_to_run(PhaseState::pending, phase) : stopped_by(std::move(obstacles));
  }
  std::vector<Obstacle> obstacles = gate_obstacles(situation, phase, judge_gate(situation, phase));
  if (!obstacles.empty()) return stopped_by(std::move(obstacles));
  return {PhaseState::waiting,
          {{Exit::ok,
            fmt::format("the gate of {} holds; a run records that it has passed", phase.id()),
            {advice::run(phase.id())}}}};
}

std::vector<Obstacle> undos_left_of(const State& state, const StepPlan& step, const std::string& rolled_back) {
  const StepRecord& record = state.step(step.id());
  std::map<std::string, Names> hosts_by_failure;  // "" where the undo has not run
  for (const auto& [item, by_host] : record.by_item) {
    for (const std::size_t index : by_host.indexes()) {
      const HostProgress& progress = by_host[index];
      if (!progress.is_left_over() || state.excluded.contains(state.hosts[index])) continue;
      Names& hosts = hosts_by_failure[is_bad(progress.undo_state()) ? reason_of(record, progress) : ""];
      if (!has(hosts, state.hosts[index])) hosts.push_back(state.hosts[index]);
    }
  }
  std::vector<Obstacle> obstacles;
  for (const auto& [failure, hosts] : hosts_by_failure) {
    const auto what = fmt::format("step {} is not undone on {}", step.id(), fold_nodes(hosts));
    if (failure.empty()) {
      obstacles.push_back({Exit::ok, what, {advice::rollback(rolled_back)}});
    } else {
      obstacles.push_back({Exit::ok,
                           fmt::format("{}: {}", what, failure),
                           {advice::retry_failed_undos(rolled_back), advice::undone_by_hand(step.id(), hosts)}});
    }
  }
  return obstacles;
}

}  // namespace

std::vector<Obstacle> undos_left(const Situation& situation, const PhasePlan& phase) {
  std::vector<Obstacle> obstacles;
  for (const PhasePlan* one : phase.and_after()) {
    for (const StepPlan& step : one->steps) {
      if (step.can_undo()) append(obstacles, undos_left_of(situation.state, step, phase.id()));
    }
  }
  std::ranges::reverse(obstacles);
  return obstacles;
}

PhaseStatus status_of(const Situation& situation, const PhasePlan& phase, const Review& review, bool run_alive) {
  const PhaseStage stage = situation.state.phase(phase.id()).stage();
  if (stage == PhaseStage::passed) {
    const bool edited = std::ranges::find(review.phases, &phase, &PhaseEdits::phase) != review.phases.end();
    return {PhaseState::passed, edited ? amendment_needed(review) : unfinished_item_rollbacks(situation, phase)};
  }
  if (run_alive && is_being_run(situation.state, phase)) {
    return {PhaseState::running, {{Exit::ok, "", {advice::watch_status()}}}};
  }

  const std::vector<Obstacle> blocking = blockers(situation, phase, review);
  const PhaseStatus blocked{PhaseState::blocked, blocking};
  switch (stage) {
    case PhaseStage::not_begun:
      return blocking.empty() ? ready_to_run(PhaseState::pending, phase) : blocked;
    case PhaseStage::run_unfinished: {
      const Obstacle midway{Exit::interrupted,
                            fmt::format("the run of {} stopped midway; commands that it started go on", phase.id()),
                            {advice::run(phase.id())}};
      return blocking.empty() ? PhaseStatus{PhaseState::interrupted, {midway}} : blocked;
    }
    case PhaseStage::rolling_back:
    case PhaseStage::rolling_back_unbegun:
      return {PhaseState::interrupted, blocking};
    case PhaseStage::rolled_back: {
      std::vector<Obstacle> left = undos_left(situation, phase);
      append(left, blocking);
      return left.empty() ? ready_to_run(PhaseState::rolled_back, phase) : PhaseStatus{PhaseState::rolled_back, left};
    }
    case PhaseStage::open:
    case PhaseStage::passed:
      break;
  }
  return blocking.empty() ? status_of_open(situation, phase) : blocked;
}

}  // namespace migrate::engine
