#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/log/advice.hpp"
#include "orchestrator/engine/run/engine.hpp"

namespace migrate::engine {
namespace {

// Runs steps in order, each to its end on all its hosts.
class StepSequence : public Program {
 public:
  bool advance(const std::vector<Attempts::Underway>& ended) override {
    for (const auto& attempt : ended) {
      if (runner_) runner_->note_ended(attempt);
    }
    for (; next_ < steps_.size(); ++next_) {
      const StepPlan& step = *steps_[next_];
      if (!runner_ && step.step.expect.empty() && StepView(run_.situation(), step).complete()) continue;
      if (!runner_) runner_.emplace(run_, step);
      if (!runner_->advance()) return false;
      runner_.reset();
      if (stops_at_failure_ && !StepView(run_.situation(), step).complete()) break;
    }
    return true;
  }

  std::optional<Time> wake_at() const override { return runner_ ? runner_->wake_at() : std::nullopt; }

 protected:
  StepSequence(const RunContext& run, const PhasePlan& phase, bool stops_at_failure)
      : run_(run), phase_(phase), stops_at_failure_(stops_at_failure) {}

  const RunContext& run_;
  const PhasePlan& phase_;
  std::vector<const StepPlan*> steps_;

 private:
  bool stops_at_failure_;
  std::size_t next_ = 0;
  std::optional<StepRunner> runner_;
};

// Rule 5: the read steps behind criteria that no longer hold, and the read steps after those.
Remeasured reads_to_repeat(const Situation& situation, const PhasePlan& phase) {
  // New evidence would lapse the approval that this run has come to act on, and so would every later run's.
  const StepPlan* due = first_incomplete(situation, phase);
  if (due != nullptr && due->step.irreversible && is_approved(situation, *due)) return {};
  const auto is_complete = [&](const std::string& id) {
    return StepView(situation, situation.plan.step(id)).complete();
  };
  Names behind;
  Names criteria;
  for (const CriterionResult& result : judge_gate(situation, phase).criteria) {
    const auto metrics = metrics_in(*result.criterion);
    if (holds(result.verdict) || result.waiting || !std::ranges::all_of(metrics, is_complete, &MetricName::step))
      continue;
    criteria.push_back(result.criterion->id);
    // A baseline that was measured stays: measured again, it could follow the fault that it is there to show.
    for (const MetricName& name : metrics) {
      if (&name == &metrics.front() || lacks_value(situation, name)) behind.push_back(name.step);
    }
  }
  Remeasured remeasured{{}, fmt::format("{} did not hold", join(criteria, ", "))};
  for (const StepPlan& step : phase.steps) {
    if (!step.reads() || step.manual() != nullptr || situation.state.step(step.id()).units.empty()) continue;
    if (!remeasured.steps.empty() || has(behind, step.id())) remeasured.steps.push_back(step.id());
  }
  return remeasured;
}

class PhaseProgram : public StepSequence {
 public:
  PhaseProgram(const RunContext& run, const PhasePlan& phase) : StepSequence(run, phase, true) {
    for (const StepPlan& step : phase.steps) steps_.push_back(&step);
    if (Remeasured again = reads_to_repeat(run.situation(), phase); !again.steps.empty()) {
      const Names ids = again.steps;
      run.journal.record({phase.id(), "", std::move(again)});
      for (const auto& id : ids)
        reopen_judges_of(run.journal, run.plan.step(id), fmt::format("step {} is measured again", id));
    }
    adopt_open_attempts();
  }

  std::vector<Obstacle> finish() override {
    const Situation situation = run_.situation();
    if (const StepPlan* step = first_incomplete(situation, phase_)) {
      std::vector<Obstacle> obstacles = step_obstacles(situation, *step);
      if (obstacles.empty()) {
        obstacles.push_back(
            {Exit::blocked, fmt::format("step {} has yet to run on some hosts", step->id()), run_again(phase_.id())});
      }
      if (gravest(obstacles) == Exit::blocked)
        record_refusal(run_.journal, phase_.id(), "start " + step->id(), obstacles);
      return obstacles;
    }
    const GateResult gate = judge_gate(situation, phase_);
    std::vector<Obstacle> obstacles = criterion_obstacles(situation, phase_, gate);
    for (const Obstacle& obstacle : approval_obstacles(situation, phase_, gate)) obstacles.push_back(obstacle);
    run_.journal.record(
        {phase_.id(), "", obstacles.empty() ? Record(GatePassed{summarize(gate)}) : GateHeld{summarize(gate)}});
    return obstacles;
  }

 private:
  void adopt_open_attempts() {
    const State& state = run_.journal.state();
    if (state.attempts.empty()) return;
    const StepPlan* due = first_incomplete(run_.situation(), phase_);
    std::vector<std::pair<Seq, Leeway>> open;
    for (const auto& [id, attempt] : state.attempts) {
      const StepPlan* step = run_.plan.find_step(attempt.step);
      if (step == nullptr || &step->phase != &phase_) continue;
      if (const auto leeway = leeway_for(id, attempt, *step, due)) open.emplace_back(id, *leeway);
    }
    for (const auto& [id, leeway] : open) run_.attempts.adopt(id, leeway);
  }

  // What allowed an attempt to start may have been taken back since. Nothing for one that is left alone.
  std::optional<Leeway> leeway_for(Seq id, const OpenAttempt& attempt, const StepPlan& step,
                                   const StepPlan* due) const {
    const State& state = run_.journal.state();
    const auto is_excluded = [&](const std::string& host) { return state.excluded.contains(host); };
    const bool set_aside = std::ranges::all_of(attempt.start.hosts, is_excluded);
    if (set_aside && !step.step.once) return std::nullopt;
    if (set_aside || attempt.start.undo || attempt.superseded) return Leeway::nothing;
    const auto has_new_results = [&](const std::string& source) { return state.step(source).last_result > id; };
    const bool held = &step != due || std::ranges::any_of(attempt.start.hosts, is_excluded) ||
                      std::ranges::any_of(step.sources, has_new_results) ||
                      (attempt.start.effect != Effect::read && !may_change(run_.situation(), step));
    return held ? Leeway::once_changed : Leeway::anything;
  }
};

class AsideProgram : public StepSequence {
 public:
  AsideProgram(const RunContext& run, const PhasePlan& phase, RunMode mode)
      : StepSequence(run, phase, false), mode_(mode) {
    for (const StepPlan& step : phase.steps) {
      if (mode == RunMode::exec || (step.reads() && step.manual() == nullptr)) steps_.push_back(&step);
    }
  }

  std::vector<Obstacle> finish() override {
    const Situation situation = run_.situation();
    std::vector<Obstacle> obstacles;
    for (const StepPlan* step : steps_) {
      for (const Obstacle& obstacle : step_obstacles(situation, *step)) obstacles.push_back(obstacle);
    }
    if (mode_ == RunMode::check) {
      GateResult gate = judge_gate(situation, phase_);
      // People's words, and what only a change measures, are not a check's to judge.
      std::erase_if(gate.criteria, [&](const CriterionResult& result) {
        const bool compares = std::holds_alternative<Comparison>(result.criterion->test);
        return !compares || !run_.plan.step(metrics_in(*result.criterion).front().step).reads();
      });
      gate.approvals.clear();
      run_.journal.record({phase_.id(), "", GateChecked{summarize(gate)}});
      for (const Obstacle& obstacle : criterion_obstacles(situation, phase_, gate)) {
        if (obstacle.exit != Exit::waiting) obstacles.push_back(obstacle);
      }
      if (steps_.empty() && gate.criteria.empty()) {
        obstacles.push_back(
            {Exit::blocked, fmt::format("{} has no read steps, so nothing was checked", phase_.id()), ""});
      }
    }
    for (Obstacle& obstacle : obstacles)
      obstacle.next = mode_ == RunMode::check ? "migrate check " + phase_.id() : "migrate doctor";
    return obstacles;
  }

 private:
  RunMode mode_;
};

}  // namespace

std::unique_ptr<Program> phase_program(const RunContext& run, const PhasePlan& phase) {
  return std::make_unique<PhaseProgram>(run, phase);
}

std::unique_ptr<Program> aside_program(const RunContext& run, const PhasePlan& phase, RunMode mode) {
  return std::make_unique<AsideProgram>(run, phase, mode);
}

}  // namespace migrate::engine
