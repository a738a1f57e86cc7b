#include "orchestrator/engine/run/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/assert.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"
#include "orchestrator/engine/readiness/side_by_side.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"
#include "orchestrator/engine/run/abort_program.hpp"
#include "orchestrator/engine/run/ad_hoc_program.hpp"
#include "orchestrator/engine/run/phase_program.hpp"
#include "orchestrator/engine/run/refusal.hpp"
#include "orchestrator/engine/run/rollback_program.hpp"
#include "orchestrator/engine/run/rollback_scope.hpp"

namespace migrate::engine {

std::vector<const StepPlan*> steps_ahead(const Situation& situation, const Order& order) {
  std::vector<const StepPlan*> steps;
  const PhasePlan* phase = situation.plan.find_phase(order.phase);
  if (phase == nullptr || order.mode == RunMode::abort) return steps;
  if (order.mode == RunMode::rollback) {
    for (const ChangeToUndo& change : changes_to_undo(situation, *phase, order.item)) {
      if (change.can_be_undone()) steps.push_back(change.plan);
    }
    return steps;
  }
  const bool live = order.mode == RunMode::run;
  if (live) {
    Review review = review_edits(situation);
    review.leave_out(order.busy);
    const bool stays_passed = situation.state.phase(phase->id()).passed() && !order.refresh;
    if (stays_passed || !blockers(situation, *phase, review).empty()) return steps;
  }
  const Secrets none;
  References references(situation, none);
  for (const StepPlan& step : phase->steps) {
    if (step.secrets.empty()) continue;
    const auto wanted = step.step.when ? references.evaluate(*step.step.when, "", {}) : OrMissing<bool>(true);
    const bool left_out = (wanted && !*wanted) || left_out_of_rehearsal(situation, step);
    const bool may_run = step.reads() || (live && (order.refresh || !StepView(situation, step).complete()));
    if (may_run && !left_out) steps.push_back(&step);
  }
  return steps;
}

Engine::Engine(const Plan& plan, Recorder& recorder, Order order)
    : order_(std::move(order)),
      attempts_(plan, recorder, order_.settings),
      run_{plan, recorder, attempts_, order_.settings, 0, order_.retry_failed} {
  MIGRATE_ASSERT(order_.mode == RunMode::abort || plan.find_phase(order_.phase) != nullptr);
  MIGRATE_ASSERT(order_.settings.fanout > 0 && !order_.settings.token.empty());
}

Engine::~Engine() = default;

std::vector<Obstacle> Engine::obstacles_to_run(const PhasePlan& phase, const Review& review) const {
  std::vector<Obstacle> obstacles = blockers(run_.situation(), phase, review);
  if (obstacles.empty()) obstacles = locks_in_use(run_.situation(), {&phase});
  if (!obstacles.empty() || order_.busy.empty()) return obstacles;
  if (review.moves.any()) {
    return {work_under_way(fmt::format("names in the files have moved, which cannot go on record while {} is running",
                                       order_.busy.front()))};
  }
  for (const PhasePlan* later : phase.after) {
    if (has(order_.busy, later->id()))
      return {work_under_way(fmt::format("{} is running, and rests on {}", later->id(), phase.id()))};
  }
  for (const StepPlan& step : phase.steps) {
    const std::string& home = run_.recorder.state().step(step.id()).phase;
    if (has(order_.busy, home))
      return {work_under_way(fmt::format("step {} comes from {}, which is running", step.id(), home))};
  }
  return {};
}

// Rule 1. False when the phase is blocked or has passed, which ends the run before it has begun.
bool Engine::admit() {
  const PhasePlan& phase = *run_.plan.find_phase(order_.phase);
  Review review = review_edits(run_.situation());
  review.leave_out(order_.busy);
  const bool passed = run_.recorder.state().phase(phase.id()).passed() && !order_.refresh;
  auto obstacles = passed ? amendment_needed(review) : obstacles_to_run(phase, review);
  if (passed) append(obstacles, unfinished_item_rollbacks(run_.situation(), phase));
  if (!obstacles.empty()) record_refusal(run_.recorder, phase.id(), "run", obstacles);
  if (!obstacles.empty() || passed) {
    outcome_ = obstacles;
    return false;
  }
  record_edits(run_.plan, run_.recorder, review);
  if (order_.refresh) reopen(run_.recorder, phase, "its evidence is older than its `max_age`");
  begin_phase(run_.plan, run_.recorder, phase);
  return true;
}

std::unique_ptr<Program> Engine::choose_program() {
  if (order_.mode == RunMode::abort) return abort_program(run_, order_.phase);
  const PhasePlan& phase = *run_.plan.find_phase(order_.phase);
  if (order_.mode == RunMode::check || order_.mode == RunMode::exec) return ad_hoc_program(run_, phase, order_.mode);
  const PhaseRecord& record = run_.recorder.state().phase(phase.id());
  MIGRATE_ASSERT(order_.settings.lane == Lane::live);
  MIGRATE_ASSERT(order_.mode == RunMode::run ? record.stage() == PhaseStage::run_unfinished
                                             : record.rolling_back() || !order_.item.empty());
  return order_.mode == RunMode::run ? phase_program(run_, phase) : rollback_program(run_, phase, order_.item);
}

void Engine::start() {
  MIGRATE_ASSERT(!program_ && !finished());
  if (order_.mode == RunMode::run && !admit()) return;
  if (order_.mode == RunMode::check) {
    if (auto locked = locks_in_use(run_.situation(), {run_.plan.find_phase(order_.phase)}); !locked.empty()) {
      record_refusal(run_.recorder, order_.phase, "check", locked);
      outcome_ = std::move(locked);
      return;
    }
  }
  abort_before_ = last_abort_request().seq;
  run_.started = run_.recorder.record(
      {order_.phase, "", RunStarted{order_.mode, order_.retry_failed, order_.by, run_.plan.runbook().concurrent}});
  program_ = choose_program();
  advance({});
}

void Engine::advance(std::vector<remote::Notice> news) {
  if (finished()) return;
  MIGRATE_ASSERT(program_ != nullptr);
  const bool asked_to_stop = last_abort_request().seq != abort_before_ && order_.mode != RunMode::abort;
  if (asked_to_stop && !std::exchange(aborting_, true)) attempts_.stop_all();

  withhold_what_has_lost_permission();
  for (remote::Notice& notice : news) attempts_.hear(std::move(notice));
  attempts_.drive();
  // An attempt that the program starts may end at once, which lets it start the next.
  std::vector<AttemptPlace> ended = attempts_.take_ended();
  do {
    if (program_goes_on()) outlook_ = program_->advance(ended);
    attempts_.drive();
    ended = attempts_.take_ended();
  } while (!ended.empty());

  if (attempts_.active() > 0 || program_goes_on()) return;
  end(aborting_ ? outcome_of_abort() : program_->finish());
}

// A rollback is at work in the phases after its own too.
AbortRequest Engine::last_abort_request() const {
  AbortRequest last = last_abort(run_.recorder.state(), order_.phase);
  if (order_.mode != RunMode::rollback) return last;
  for (const PhasePlan* later : run_.plan.find_phase(order_.phase)->after) {
    if (AbortRequest its = last_abort(run_.recorder.state(), later->id()); its.seq > last.seq) last = std::move(its);
  }
  return last;
}

void Engine::note_edit() { run_.files_edited = order_.mode == RunMode::run; }

// Rule 11. A change may still wait for its link, or be asked for again over a new one.
void Engine::withhold_what_has_lost_permission() {
  const Situation situation = run_.situation();
  const Grounds grounds{situation.state.last_decision, run_.files_edited, end_of_window().has_value()};
  if (order_.mode != RunMode::run || std::exchange(grounds_, grounds) == grounds) return;
  std::set<std::string> steps;
  for (const AttemptPlace& place : attempts_.places()) steps.insert(place.step);
  for (const auto& id : steps) {
    const StepPlan& step = run_.plan.step(id);
    if (!step.reads() && (run_.files_edited || !may_change(situation, step))) attempts_.withhold(id);
  }
}

std::optional<Time> Engine::end_of_window() const {
  if (order_.mode != RunMode::run) return std::nullopt;
  const auto& window = run_.plan.find_phase(order_.phase)->phase.window;
  return window && window->end && *window->end > run_.recorder.now() ? window->end : std::nullopt;
}

std::vector<Obstacle> Engine::outcome_of_abort() const {
  std::vector<Obstacle> outcome{{Exit::failed, "the run was aborted by " + last_abort_request().by}};
  if (order_.mode == RunMode::run) {
    if (const StepPlan* step = first_incomplete(run_.situation(), *run_.plan.find_phase(order_.phase))) {
      append(outcome, step_obstacles(run_.situation(), *step));
    }
  }
  if (outcome.size() == 1) outcome.front().next = {how_to_resume()};
  return outcome;
}

void Engine::interrupt() {
  if (finished()) return;
  if (order_.settings.lane == Lane::ad_hoc) {
    return end({{Exit::interrupted, "commands that had started go on until they end or time out", {how_to_resume()}}});
  }
  end({{Exit::interrupted,
        "commands that had started keep running on their hosts; running again attaches to them",
        {how_to_resume(), advice::abort()}}});
}

Advice Engine::how_to_resume() const {
  switch (order_.mode) {
    case RunMode::run:
      return advice::run(order_.phase);
    case RunMode::check:
      return advice::check(order_.phase);
    case RunMode::rollback:
      return advice::for_item(advice::rollback(order_.phase), order_.item);
    case RunMode::exec:
    case RunMode::abort:
      break;
  }
  return advice::status();
}

void Engine::end(std::vector<Obstacle> outcome) {
  run_.recorder.record(
      {order_.phase, "", RunEnded{order_.mode, static_cast<int>(gravest(outcome)), messages_of(outcome)}});
  outcome_ = std::move(outcome);
}

bool Engine::program_goes_on() const { return program_ && !aborting_ && outlook_ == Program::Outlook::more_to_start; }

std::optional<Time> Engine::wake_at() const {
  std::optional<Time> earliest;
  for (const auto& time : {attempts_.wake_at(), program_goes_on() ? program_->wake_at() : std::nullopt,
                           attempts_.active() > 0 ? end_of_window() : std::nullopt}) {
    if (time && (!earliest || *time < *earliest)) earliest = time;
  }
  return earliest;
}

}  // namespace migrate::engine
