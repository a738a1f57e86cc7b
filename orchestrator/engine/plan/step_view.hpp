#pragma once

#include <map>
#include <optional>
#include <string>

#include "orchestrator/engine/plan/plan.hpp"
#include "orchestrator/engine/replay/state.hpp"

// The log seen through today's runbook: which hosts a step has, and which of their results still count.
namespace migrate::engine {

struct Situation {
  const Plan& plan;
  const State& state;
  Time now;
};

class StepView {
 public:
  StepView(const Situation& situation, const StepPlan& step);

  const StepRecord& record() const { return state_.step(step_.id()); }
  // Those that it runs on: the selection less exclusions, or the one host of a `once` step.
  const Names& hosts() const { return narrowed_ ? *narrowed_ : step_.selection->hosts; }
  const Unit& unit(const std::string& host, const std::string& item) const { return state_.unit(record(), host, item); }

  bool is_stale(const Unit& unit) const;
  HostState state_of(const Unit& unit) const { return is_stale(unit) ? HostState::pending : unit.state; }
  HostState state_of(const std::string& host) const;  // the item that is worst off speaks for the host

  std::optional<std::string> too_few_hosts() const;  // by `min_hosts`
  bool complete() const;
  std::optional<HostState> common_state() const;      // when every selected host is in it
  std::map<HostState, Names> hosts_by_state() const;  // excluded hosts too
  // Those of the results that count. Each names its host, unless it concerns all that were measured together.
  std::vector<steps::Finding> findings() const;

 private:
  const State& state_;
  const StepPlan& step_;
  std::optional<Names> narrowed_;
  std::size_t available_ = 0;
  Seq reads_stale_before_ = 0;
  Seq skips_stale_before_ = 0;
};

inline bool is_done(HostState state) { return state == HostState::ok || state == HostState::skipped; }
inline bool is_bad(HostState state) {
  return state == HostState::failed || state == HostState::unknown || state == HostState::unreachable;
}

// A change that may have run, and that runs again only on a person's word.
inline bool needs_asking(const StepPlan& step, const Unit& unit) {
  return step.step.effect == Effect::change && !unit.will_retry &&
         (unit.state == HostState::failed || unit.state == HostState::unknown);
}

// Whether a change of this phase or one before it was repeated after the person's word at `seq` was given.
bool outlived(const Situation& situation, const PhasePlan& phase, Seq seq);

// Whether the host's exclusion was decided for this phase: during it, during one that it follows, or by its own
// layer. The owner of a phase on another branch, or of a later one, has no say over its hosts.
bool is_excluded_for(const Situation& situation, const PhasePlan& phase, const std::string& host);

// The first step that has not ended well everywhere; null when there is none.
const StepPlan* first_incomplete(const Situation& situation, const PhasePlan& phase);

}  // namespace migrate::engine
