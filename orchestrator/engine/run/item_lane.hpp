#pragma once

#include <map>
#include <optional>
#include <vector>

#include "orchestrator/engine/run/step_runner.hpp"
#include "orchestrator/engine/run/undoing.hpp"

namespace migrate::engine {

// The steps of a group that one run takes, and what its items share.
struct GroupSteps {
  std::vector<const StepPlan*> steps;
  std::map<const StepPlan*, StepInputs> inputs;
  bool only_looks = false;  // as a check does: it takes every step whatever came of the last, and undoes nothing
};

// Takes one item through the steps of its group, and back if it fails under `on_failure: undo`.
class ItemLane {
 public:
  enum class Ending {
    done,
    failed,
    in_doubt,  // a command of its may still be running
    held,      // by something that holds back the other items too
  };

  ItemLane(const RunContext& run, GroupSteps& group, const Item& item);

  void note_ended(const AttemptPlace& ended);
  std::optional<Ending> advance();  // nothing while it has more to do
  std::optional<Time> wake_at() const { return runner_ ? runner_->wake_at() : std::nullopt; }

 private:
  const StepPlan& member() const { return *group_.steps.front(); }
  const State& state() const { return run_.recorder.state(); }
  bool is_busy() const { return !run_.attempts.places_for(item_.key).empty(); }
  bool is_open() const;
  bool is_excluded() const;
  bool lacks_hosts() const;

  // Each gives nothing when the lane must wait for news, and `Turned` when it is to go the other way.
  struct Turned {};
  using Progress = std::optional<std::variant<Ending, Turned>>;
  Progress go_forward();
  Progress stop_at(const StepPlan& step);
  Progress go_back();
  Progress start_afresh();
  std::optional<std::string> failure_in(const StepPlan& step) const;
  bool had_passed(const StepPlan& read) const;
  bool is_built_on() const;
  void record_failure(const std::string& reason);

  const RunContext& run_;
  GroupSteps& group_;
  const Item& item_;
  std::size_t next_ = 0;
  std::optional<StepRunner> runner_;
  std::optional<ItemUndoer> undoer_;
};

}  // namespace migrate::engine
