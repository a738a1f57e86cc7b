#pragma once

#include <optional>
#include <vector>

#include "orchestrator/engine/run/group_runner.hpp"

namespace migrate::engine {

// Runs steps in order, each to its end on all its hosts. A group counts as one.
class StepSequence : public Program {
 public:
  Outlook advance(const std::vector<AttemptPlace>& ended) override;
  std::optional<Time> wake_at() const override;

 protected:
  enum class AtFailure { stop, go_on };

  StepSequence(const RunContext& run, const PhasePlan& phase, AtFailure at_failure);
  ~StepSequence() override;

  const RunContext& run_;
  const PhasePlan& phase_;
  std::vector<const StepPlan*> steps_;

 private:
  bool has_begun() const { return runner_ || group_runner_; }
  bool begin(const std::vector<const StepPlan*>& part);
  void record_list(const StepPlan& step);

  AtFailure at_failure_;
  std::size_t next_ = 0;
  std::optional<StepInputs> inputs_;
  std::optional<StepRunner> runner_;
  std::optional<GroupRunner> group_runner_;
};

}  // namespace migrate::engine
