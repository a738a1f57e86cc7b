#pragma once

#include <map>
#include <optional>
#include <string>

#include "orchestrator/engine/plan/plan.hpp"
#include "orchestrator/engine/replay/state.hpp"

// The log seen through today's runbook: which hosts a step has, and which of their results still count.
namespace migrate::engine {

// All that the engine's questions depend on.
struct Situation {
  const Plan& plan;
  const State& state;
  Time now;
};

class StepView {
 public:
  StepView(const Situation& situation, const StepPlan& step);

  const StepRecord& record() const { return state_.step(is_anothers_record_ ? "" : step_.id()); }
  // Those that it runs on: the selection less exclusions, or the one host of a `once` step.
  const Names& hosts() const { return narrowed_ ? *narrowed_ : step_.selection->hosts; }
  const HostProgress& progress(const std::string& host, const std::string& item) const {
    return state_.progress(record(), host, item);
  }

  bool is_stale(const HostProgress& progress) const;
  HostState state_of(const HostProgress& progress) const {
    return is_stale(progress) ? HostState::pending : progress.state();
  }
  HostState state_of(const std::string& host) const;  // that of its item that is worst off

  std::optional<std::string> too_few_hosts() const;  // by `min_hosts`
  bool complete() const;
  std::optional<HostState> common_state() const;      // when every selected host is in it
  std::map<HostState, Names> hosts_by_state() const;  // excluded hosts too
  // From the results that still count. Each names its host, unless it concerns all that were measured together.
  std::vector<steps::Finding> findings() const;

 private:
  const State& state_;
  const StepPlan& step_;
  bool is_anothers_record_;  // that of a step which had this id before, until a run sets it aside
  bool one_host_is_gone_ = false;
  std::optional<Names> narrowed_;
  std::size_t available_ = 0;
  Seq reads_stale_before_ = 0;  // a successful read that started before this event must run again
  Seq skips_stale_before_ = 0;  // the `when` of a host that was skipped before this event must be asked again
};

// Rule 10: whether the results on record under the step's id are those of another step, which had that id before.
bool has_taken_over_id(const State& state, const StepPlan& step);

// Promise 3: a change that may have run is repeated only when a person asks.
inline bool needs_asking(const StepPlan& step, const HostProgress& progress) {
  return step.step.effect == Effect::change && !progress.will_retry() &&
         (progress.state() == HostState::failed || progress.state() == HostState::unknown);
}

// Rule 5: whether the attestation or waiver at `seq` is stale, because a change of this phase or an earlier one has
// been repeated since.
bool is_decision_stale(const Situation& situation, const PhasePlan& phase, Seq seq);

// Whether the host's exclusion was decided for this phase: during it, during one that it follows, or by its own
// layer. The owner of a phase on another branch, or of a later one, has no say over its hosts.
bool is_excluded_for(const Situation& situation, const PhasePlan& phase, const std::string& host);

// The first step that has not ended well everywhere; null when there is none.
const StepPlan* first_incomplete(const Situation& situation, const PhasePlan& phase);

}  // namespace migrate::engine
