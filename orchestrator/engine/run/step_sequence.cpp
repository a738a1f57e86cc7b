#include "orchestrator/engine/run/step_sequence.hpp"

namespace migrate::engine {

StepSequence::StepSequence(const RunContext& run, const PhasePlan& phase, AtFailure at_failure)
    : run_(run), phase_(phase), at_failure_(at_failure) {}

StepSequence::~StepSequence() = default;

Program::Outlook StepSequence::advance(const std::vector<AttemptPlace>& ended) {
  for (const AttemptPlace& attempt : ended) {
    if (runner_) runner_->note_ended(attempt);
  }
  for (; next_ < steps_.size(); ++next_) {
    const StepPlan& step = *steps_[next_];
    const auto is_complete = [&] { return StepView(run_.situation(), step).complete(); };
    // A crash may have come before an `expect` across hosts was judged, so such a step gets its runner regardless.
    if (!runner_ && step.step.expect.empty() && is_complete()) continue;
    if (!runner_) runner_.emplace(run_, step);
    if (runner_->advance() == Outlook::more_to_start) return Outlook::more_to_start;
    runner_.reset();
    if (at_failure_ == AtFailure::stop && !is_complete()) break;
  }
  return Outlook::nothing_more;
}

}  // namespace migrate::engine
