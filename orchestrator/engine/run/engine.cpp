#include "orchestrator/engine/run/engine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/run/rollback.hpp"

namespace migrate::engine {
namespace {

Names messages_of(const std::vector<Obstacle>& obstacles) {
  Names messages;
  for (const Obstacle& obstacle : obstacles) {
    if (!obstacle.message.empty()) messages.push_back(printable(obstacle.message));
  }
  return messages;
}

// Ends whatever an earlier run left running.
class AbortProgram : public Program {
 public:
  explicit AbortProgram(const RunContext& run) : run_(run) {
    std::vector<Seq> open;
    for (const auto& [id, attempt] : run.journal.state().attempts) open.push_back(id);
    for (const Seq id : open) run.attempts.adopt(id, Leeway::nothing);
    run.attempts.stop_all();
  }

  bool advance(const std::vector<Attempts::Underway>& /*ended*/) override { return true; }

  std::vector<Obstacle> finish() override {
    std::vector<Obstacle> obstacles;
    for (const auto& [id, attempt] : run_.journal.state().attempts) {
      obstacles.push_back({Exit::unknown,
                           fmt::format("step {} could not be stopped on {}, which is out of reach", attempt.step,
                                       join(attempt.start.hosts, ",")),
                           "migrate abort --reason WHY"});
    }
    return obstacles;
  }

 private:
  const RunContext& run_;
};

}  // namespace

void record_refusal(Journal& journal, const std::string& phase, const std::string& action,
                    const std::vector<Obstacle>& obstacles) {
  journal.record({phase, "", Refused{action, messages_of(obstacles)}});
}

std::vector<const StepPlan*> steps_ahead(const Situation& situation, const Order& order) {
  std::vector<const StepPlan*> steps;
  const PhasePlan* phase = situation.plan.find_phase(order.phase);
  if (phase == nullptr || order.mode == RunMode::abort) return steps;
  if (order.mode == RunMode::rollback) {
    for (const Undoing& undoing : changes_to_undo(situation, *phase)) {
      if (undoing.possible()) steps.push_back(undoing.plan);
    }
    return steps;
  }
  const bool live = order.mode == RunMode::run;
  if (live &&
      (situation.state.phase(phase->id()).passed || !blockers(situation, *phase, review_edits(situation)).empty()))
    return steps;
  const Secrets none;
  Inputs inputs(situation, none);
  for (const StepPlan& step : phase->steps) {
    if (step.secrets.empty()) continue;
    const auto wanted = step.step.when ? inputs.holds(*step.step.when, "", {}) : Result<bool>(true);
    const bool left_out = (wanted && !*wanted) || left_out_of_rehearsal(situation, step);
    const bool may_run = step.reads() || (live && !StepView(situation, step).complete());
    if (may_run && !left_out) steps.push_back(&step);
  }
  return steps;
}

void set_aside(State& state, const PhasePlan& phase) {
  for (const StepPlan& step : phase.steps) {
    if (step.reads() && step.manual() == nullptr) state.steps.erase(step.id());
  }
  state.phases[phase.id()].passed = false;
}

Engine::Engine(const Plan& plan, Journal& journal, Order order)
    : order_(std::move(order)),
      attempts_(plan, journal, order_.settings),
      run_{plan, journal, attempts_, order_.settings, 0, order_.retry_failed} {}

// Rule 1. False when there is nothing to run.
bool Engine::admit() {
  const PhasePlan& phase = *run_.plan.find_phase(order_.phase);
  const Review review = review_edits(run_.situation());
  const PhaseRecord& record = run_.journal.state().phase(phase.id());
  const auto obstacles = record.passed ? amendment_needed(review) : blockers(run_.situation(), phase, review);
  if (!obstacles.empty()) record_refusal(run_.journal, phase.id(), "run", obstacles);
  if (!obstacles.empty() || record.passed) {
    outcome_ = obstacles;
    return false;
  }
  record_edits(run_.plan, run_.journal, review);
  put_on_record(run_.plan, run_.journal, phase);
  return true;
}

void Engine::start() {
  if (order_.mode == RunMode::run && !admit()) return;
  run_.started = run_.journal.record({order_.phase, "", RunStarted{order_.mode, order_.retry_failed, order_.by}});
  const PhasePlan* phase = run_.plan.find_phase(order_.phase);
  switch (order_.mode) {
    case RunMode::run:
      program_ = phase_program(run_, *phase);
      break;
    case RunMode::check:
    case RunMode::exec:
      program_ = aside_program(run_, *phase, order_.mode);
      break;
    case RunMode::rollback:
      program_ = rollback_program(run_, *phase);
      break;
    case RunMode::abort:
      program_ = std::make_unique<AbortProgram>(run_);
      break;
  }
  advance({});
}

void Engine::advance(std::vector<remote::Notice> news) {
  if (finished()) return;
  const std::string aborted_by = run_.journal.state().run.aborted_by;
  if (!aborted_by.empty() && order_.mode != RunMode::abort && !std::exchange(aborting_, true)) attempts_.stop_all();
  for (remote::Notice& notice : news) attempts_.hear(std::move(notice));
  attempts_.drive();
  std::vector<Attempts::Underway> ended = attempts_.take_ended();
  do {
    if (!aborting_ && !program_done_) program_done_ = program_->advance(ended);
    attempts_.drive();
    ended = attempts_.take_ended();
  } while (!ended.empty());
  if (attempts_.active() > 0 || !(aborting_ || program_done_)) return;
  if (!aborting_) return end(program_->finish());

  std::vector<Obstacle> outcome{{Exit::failed, "the run was aborted by " + aborted_by, ""}};
  if (order_.mode == RunMode::run) {
    if (const StepPlan* step = first_incomplete(run_.situation(), *run_.plan.find_phase(order_.phase))) {
      for (const Obstacle& obstacle : step_obstacles(run_.situation(), *step)) outcome.push_back(obstacle);
    }
  }
  if (outcome.size() == 1) outcome.front().next = resume_command();
  end(outcome);
}

void Engine::interrupt() {
  if (finished()) return;
  const bool aside = order_.settings.lane == Lane::aside;
  end({{Exit::interrupted,
        aside ? "commands that had started go on until they end or time out"
              : "commands that had started keep running on their hosts; running again attaches to them",
        aside ? resume_command() : resume_command() + "\nmigrate abort --reason WHY"}});
}

std::string Engine::resume_command() const {
  if (order_.mode == RunMode::exec || order_.mode == RunMode::abort) return "migrate status";
  return fmt::format("migrate {} {}{}", word(order_.mode), order_.phase,
                     order_.mode == RunMode::rollback ? " --reason WHY" : "");
}

void Engine::end(std::vector<Obstacle> outcome) {
  run_.journal.record(
      {order_.phase, "", RunEnded{order_.mode, static_cast<int>(gravest(outcome)), messages_of(outcome)}});
  outcome_ = std::move(outcome);
}

std::optional<Time> Engine::wake_at() const {
  const auto own = attempts_.wake_at();
  const auto programs = program_ && !aborting_ && !program_done_ ? program_->wake_at() : std::nullopt;
  return own && programs ? std::min(own, programs) : own ? own : programs;
}

}  // namespace migrate::engine
