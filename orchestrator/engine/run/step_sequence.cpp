#include "orchestrator/engine/run/step_sequence.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/readiness/listing.hpp"

namespace migrate::engine {

StepSequence::StepSequence(const RunContext& run, const PhasePlan& phase, AtFailure at_failure)
    : run_(run), phase_(phase), at_failure_(at_failure) {}

StepSequence::~StepSequence() = default;

Program::Outlook StepSequence::advance(const std::vector<AttemptPlace>& ended) {
  for (const AttemptPlace& attempt : ended) {
    if (runner_) runner_->note_ended(attempt);
    if (group_runner_) group_runner_->note_ended(attempt);
  }
  while (next_ < steps_.size()) {
    std::vector<const StepPlan*> part{steps_[next_]};
    while (next_ + part.size() < steps_.size() && has(part.front()->peers, steps_[next_ + part.size()])) {
      part.push_back(steps_[next_ + part.size()]);
    }
    const auto is_complete = [&](const StepPlan* step) { return StepView(run_.situation(), *step).complete(); };
    // A crash may have come before an `expect` across hosts was judged, so such a step gets its runner regardless.
    if (has_begun() || !part.front()->step.expect.empty() || !std::ranges::all_of(part, is_complete)) {
      if (!has_begun() && !begin(part)) break;
      if ((runner_ ? runner_->advance() : group_runner_->advance()) == Outlook::more_to_start)
        return Outlook::more_to_start;
      runner_.reset();
      group_runner_.reset();
      if (at_failure_ == AtFailure::stop && !std::ranges::all_of(part, is_complete)) break;
    }
    next_ += part.size();
  }
  return Outlook::nothing_more;
}

// False when the run must stop here: another phase's owner has excluded one of its hosts meanwhile.
bool StepSequence::begin(const std::vector<const StepPlan*>& part) {
  const StepPlan& step = *part.front();
  if (at_failure_ == AtFailure::stop && !exclusions_by_others(run_.situation(), phase_).empty()) return false;
  record_list(step);
  if (step.step.group) {
    group_runner_.emplace(run_, part, at_failure_ == AtFailure::go_on);
  } else {
    runner_.emplace(run_, StepView(run_.situation(), step), inputs_.emplace(run_, step), run_.attempts.places());
  }
  return true;
}

void StepSequence::record_list(const StepPlan& step) {
  if (!step.list_source() || found_list(run_.plan, run_.recorder.state(), step)) return;
  const StepPlan& source = run_.plan.step(step.list_source()->step);
  if (auto listed = list_to_record(run_.situation(), step))
    run_.recorder.record({source.phase.id(), source.id(), std::move(*listed)});
}

std::optional<Time> StepSequence::wake_at() const {
  return runner_ ? runner_->wake_at() : group_runner_ ? group_runner_->wake_at() : std::nullopt;
}

}  // namespace migrate::engine
