#include "orchestrator/engine/run/ad_hoc_program.hpp"

#include <fmt/core.h>

#include "base/assert.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/run/step_sequence.hpp"

namespace migrate::engine {
namespace {

// A check is run on a cluster at work, and takes minutes.
bool is_checked(const StepPlan& step) { return step.reads() && step.manual() == nullptr && !step.soaks(); }

class AdHocProgram : public StepSequence {
 public:
  AdHocProgram(const RunContext& run, const PhasePlan& phase, RunMode mode)
      : StepSequence(run, phase, AtFailure::go_on), mode_(mode) {
    for (const StepPlan& step : phase.steps) {
      if (mode == RunMode::exec || is_checked(step)) steps_.push_back(&step);
    }
  }

  std::vector<Obstacle> finish() override {
    std::vector<Obstacle> obstacles;
    for (const StepPlan* step : steps_) append(obstacles, own_obstacles(run_.situation(), *step));
    if (mode_ == RunMode::check) append(obstacles, check_criteria());
    for (Obstacle& obstacle : obstacles) {
      obstacle.next = {mode_ == RunMode::check ? advice::check(phase_.id()) : advice::doctor()};
    }
    return obstacles;
  }

 private:
  // A check judges only what it can measure: no attestation, no approval, and no metric of a change.
  std::vector<Obstacle> check_criteria() {
    GateResult gate = judge_gate(run_.situation(), phase_);
    std::erase_if(gate.criteria, [&](const CriterionResult& result) {
      const bool compares = std::holds_alternative<Comparison>(result.criterion->test);
      return !compares || !run_.plan.step(metrics_in(*result.criterion).front().step).reads();
    });
    gate.approvals.clear();
    run_.recorder.record({phase_.id(), "", GateChecked{summarize(gate)}});
    if (steps_.empty() && gate.criteria.empty()) {
      return {{Exit::blocked, fmt::format("{} has no read steps, so nothing was checked", phase_.id())}};
    }
    std::vector<Obstacle> obstacles = criterion_obstacles(run_.situation(), phase_, gate);
    std::erase_if(obstacles, [](const Obstacle& obstacle) { return obstacle.exit == Exit::waiting; });
    return obstacles;
  }

  RunMode mode_;
};

}  // namespace

void forget_reads(State& scratch, const PhasePlan& phase) {
  for (const StepPlan& step : phase.steps) {
    if (!is_checked(step)) continue;
    // The items stay those that the phase has acted on.
    StepRecord& record = scratch.steps[step.id()];
    record = {.setbacks = std::move(record.setbacks), .lists = std::move(record.lists)};
  }
  scratch.phases[phase.id()].reopen();
}

std::unique_ptr<Program> ad_hoc_program(const RunContext& run, const PhasePlan& phase, RunMode mode) {
  MIGRATE_ASSERT(run.settings.lane == Lane::ad_hoc);
  return std::make_unique<AdHocProgram>(run, phase, mode);
}

}  // namespace migrate::engine
