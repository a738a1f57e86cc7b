#include "orchestrator/engine/run/phase_program.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/plan/guards.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/readiness/listing.hpp"
#include "orchestrator/engine/run/refusal.hpp"
#include "orchestrator/engine/run/rollback_scope.hpp"
#include "orchestrator/engine/run/step_sequence.hpp"

namespace migrate::engine {
namespace {

bool lacks_its_items(const Situation& situation, const StepPlan& step) {
  if (!step.list_source()) return false;
  const ItemList items = found_list(situation.plan, situation.state, step);
  return items ? items->empty() && !step.step.item_source.allow_empty : !list_to_record(situation, step);
}

// Rule 5: the read steps behind criteria that are not met, and the read steps after those.
Remeasured reads_to_repeat(const Situation& situation, const PhasePlan& phase) {
  // Not when an approved irreversible step is next: new evidence would lapse that approval, on every run.
  const StepPlan* due = first_incomplete(situation, phase);
  if (due != nullptr && due->step.irreversible && is_approved(situation, *due)) return {};
  const auto is_complete = [&](const std::string& id) {
    return StepView(situation, situation.plan.step(id)).complete();
  };
  Names unmet_sources;
  Names too_old;
  Names criteria;
  for (const CriterionResult& result : judge_gate(situation, phase).criteria) {
    const auto metrics = metrics_in(*result.criterion);
    const bool is_spent = predates_a_rollback(situation, phase, *result.criterion);
    // What is spent is so even while its step waits for something else, or people would approve it first.
    if (result.waiting ||
        (!is_spent && (is_met(result.verdict) || !std::ranges::all_of(metrics, is_complete, &MetricName::step))))
      continue;
    criteria.push_back(result.criterion->id);
    if ((result.verdict == Verdict::stale || is_spent) && !metrics.empty()) too_old.push_back(metrics.front().step);
    // A baseline is measured again only if it is missing. A new one could drift along with the fault.
    for (const MetricName& name : metrics) {
      if (&name == &metrics.front() || lacks_value(situation, name)) unmet_sources.push_back(name.step);
    }
  }
  Remeasured remeasured{{}, fmt::format("{} did not hold", join(criteria, ", "))};
  if (due != nullptr && lacks_its_items(situation, *due)) {
    unmet_sources.push_back(due->list_source()->step);
    if (criteria.empty()) remeasured.reason = fmt::format("it gave {} no items", due->group_id());
  }
  for (const StepPlan& step : phase.steps) {
    // An `auto` phase also catches up on what is safe to repeat, such as a copy.
    const bool catches_up = phase.phase.automatic && step.step.effect == Effect::idempotent && has(too_old, step.id());
    if ((!step.reads() && !catches_up) || step.manual() != nullptr || situation.state.step(step.id()).by_item.empty())
      continue;
    if (!remeasured.steps.empty() || has(unmet_sources, step.id())) remeasured.steps.push_back(step.id());
  }
  return remeasured;
}

// Days may pass between a guard's measurement and the run that takes the approved step.
Remeasured guards_to_repeat(const Situation& situation, const PhasePlan& phase) {
  const State& state = situation.state;
  const auto is_open = [&](const std::string& id) {
    return std::ranges::any_of(state.attempts, [&](const auto& attempt) { return attempt.second.step == id; });
  };
  for (const StepPlan& step : phase.steps) {
    if (!step.step.irreversible || StepView(situation, step).complete()) continue;
    if (is_open(step.id()) || !changed_hosts(state, step.id()).empty() || !is_approved(situation, step)) break;
    Names guards = guards_of(step);
    std::erase_if(guards, is_open);
    return {std::move(guards), fmt::format("step {} is approved, and cannot be undone", step.id())};
  }
  return {};
}

class PhaseProgram : public StepSequence {
 public:
  PhaseProgram(const RunContext& run, const PhasePlan& phase) : StepSequence(run, phase, AtFailure::stop) {
    for (const StepPlan& step : phase.steps) steps_.push_back(&step);
    if (Remeasured again = reads_to_repeat(run.situation(), phase); !again.steps.empty()) {
      const Names ids = again.steps;
      run.recorder.record({phase.id(), "", std::move(again)});
      for (const auto& id : ids)
        reopen_for_repeat(run.plan, run.recorder, run.plan.step(id), fmt::format("step {} is measured again", id));
    }
    if (Remeasured again = guards_to_repeat(run.situation(), phase); !again.steps.empty())
      run.recorder.record({phase.id(), "", std::move(again)});
    resume_open_attempts();
  }

  std::vector<Obstacle> finish() override {
    const Situation situation = run_.situation();
    if (std::vector<Obstacle> undecided = exclusions_by_others(situation, phase_); !undecided.empty()) {
      record_refusal(run_.recorder, phase_.id(), "go on", undecided);
      return undecided;
    }
    const StepPlan* step = first_incomplete(situation, phase_);
    if (step != nullptr || run_.files_edited) return stop_at(step);
    const GateResult gate = judge_gate(situation, phase_);
    std::vector<Obstacle> obstacles = gate_obstacles(situation, phase_, gate);
    run_.recorder.record(
        {phase_.id(), "", obstacles.empty() ? Payload(GatePassed{summarize(gate)}) : GateHeld{summarize(gate)}});
    return obstacles;
  }

 private:
  // `step` is null when only the gate was left.
  std::vector<Obstacle> stop_at(const StepPlan* step) {
    std::vector<Obstacle> obstacles =
        step == nullptr ? std::vector<Obstacle>{} : step_obstacles(run_.situation(), *step);
    if (run_.files_edited) {
      obstacles.push_back({Exit::blocked,
                           "the files were edited during the run, so it started nothing more",
                           {advice::run(phase_.id())},
                           Cause::files_edited});
    } else if (obstacles.empty()) {
      obstacles.push_back(
          {Exit::blocked, fmt::format("step {} has yet to run on some hosts", step->id()), {advice::run(phase_.id())}});
    }
    std::vector<Obstacle> refusals = obstacles;
    std::erase_if(refusals, [](const Obstacle& obstacle) { return obstacle.exit != Exit::blocked; });
    if (!refusals.empty()) {
      record_refusal(run_.recorder, phase_.id(), step == nullptr ? "pass the gate" : "start " + step->id(), refusals);
    }
    return obstacles;
  }

  void resume_open_attempts() {
    const State& state = run_.recorder.state();
    if (state.attempts.empty()) return;
    const StepPlan* due = first_incomplete(run_.situation(), phase_);
    std::vector<std::pair<Seq, MayStart>> open;
    for (const auto& [id, attempt] : state.attempts) {
      const StepPlan* step = run_.plan.find_step(attempt.step);
      if (step == nullptr || (&step->phase != &phase_ && !undoes_for_a_failed_item(attempt, *step))) continue;
      if (const auto may_start = permission_for(id, attempt, *step, due)) open.emplace_back(id, *may_start);
    }
    for (const auto& [id, may_start] : open) run_.attempts.resume(id, may_start);
  }

  bool undoes_for_a_failed_item(const OpenAttempt& attempt, const StepPlan& earlier) const {
    return attempt.start.undo && std::ranges::any_of(phase_.steps, [&](const StepPlan& own) {
             return has(own.undone_together, &earlier) && has_failed(run_.recorder.state(), own, attempt.start.item);
           });
  }

  // `due` is the phase's first step that is incomplete.
  bool is_due(const StepPlan& step, const std::string& key, const StepPlan* due) const {
    if (!has(step.peers, due)) return false;
    if (!step.has_separate_items()) return true;
    const StepView view(run_.situation(), step);
    const auto item = std::ranges::find(view.items(), key, &Item::key);
    return item != view.items().end() && first_incomplete(run_.situation(), step.peers, *item) == &step;
  }

  // Whatever allowed an attempt to start may have been withdrawn since. Gives nothing for one that is left alone.
  std::optional<MayStart> permission_for(Seq id, const OpenAttempt& attempt, const StepPlan& step,
                                         const StepPlan* due) const {
    const State& state = run_.recorder.state();
    const auto is_excluded = [&](const std::string& host) { return state.excluded.contains(host); };
    const bool all_excluded = std::ranges::all_of(attempt.start.hosts, is_excluded);
    if (all_excluded && !step.step.once) return std::nullopt;
    if (attempt.start.undo && has_failed(state, step, attempt.start.item)) return MayStart::anything;
    if (all_excluded || attempt.start.undo || attempt.voided) return MayStart::nothing;
    const auto has_new_results = [&](const std::string& source) {
      const StepRecord& record = state.step(source);
      return (is_paired_by_item(run_.plan.step(source), step) ? last_result_for(record, attempt.start.item)
                                                              : record.last_result) > id;
    };
    const bool lapsed = !is_due(step, attempt.start.item, due) ||
                        std::ranges::any_of(attempt.start.hosts, is_excluded) ||
                        std::ranges::any_of(step.sources, has_new_results) ||
                        (attempt.start.effect != Effect::read && !may_change(run_.situation(), step));
    return lapsed ? MayStart::only_to_finish_a_change : MayStart::anything;
  }
};

}  // namespace

std::unique_ptr<Program> phase_program(const RunContext& run, const PhasePlan& phase) {
  return std::make_unique<PhaseProgram>(run, phase);
}

}  // namespace migrate::engine
