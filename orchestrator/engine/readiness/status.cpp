#include "orchestrator/engine/readiness/status.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "orchestrator/engine/readiness/blockers.hpp"

namespace migrate::engine {
namespace {

bool is_being_run(const State& state, const PhasePlan& phase) {
  if (state.run.started == 0) return false;
  if (state.run.mode == RunMode::rollback) return state.phase(phase.id()).rolling_back();
  return state.run.mode == RunMode::run && state.run.phase == phase.id();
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

}  // namespace

PhaseStatus status_of(const Situation& situation, const PhasePlan& phase, const Review& review, bool run_alive) {
  const PhaseStage stage = situation.state.phase(phase.id()).stage();
  if (stage == PhaseStage::passed) {
    const bool edited = std::ranges::find(review.phases, &phase, &PhaseEdits::phase) != review.phases.end();
    return {PhaseState::passed, edited ? amendment_needed(review) : std::vector<Obstacle>{}};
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
    case PhaseStage::rolled_back:
      return blocking.empty() ? ready_to_run(PhaseState::rolled_back, phase)
                              : PhaseStatus{PhaseState::rolled_back, blocking};
    case PhaseStage::open:
    case PhaseStage::passed:
      break;
  }
  return blocking.empty() ? status_of_open(situation, phase) : blocked;
}

}  // namespace migrate::engine
