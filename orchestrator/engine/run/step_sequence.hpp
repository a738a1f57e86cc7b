#pragma once

#include <optional>
#include <vector>

#include "orchestrator/engine/run/step_runner.hpp"

namespace migrate::engine {

// Runs steps in order, each to its end on all its hosts.
class StepSequence : public Program {
 public:
  Outlook advance(const std::vector<AttemptPlace>& ended) override;
  std::optional<Time> wake_at() const override { return runner_ ? runner_->wake_at() : std::nullopt; }

 protected:
  enum class AtFailure { stop, go_on };

  StepSequence(const RunContext& run, const PhasePlan& phase, AtFailure at_failure);
  ~StepSequence() override;

  const RunContext& run_;
  const PhasePlan& phase_;
  std::vector<const StepPlan*> steps_;

 private:
  AtFailure at_failure_;
  std::size_t next_ = 0;
  std::optional<StepRunner> runner_;
};

}  // namespace migrate::engine
