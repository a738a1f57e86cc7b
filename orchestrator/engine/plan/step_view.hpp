#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "orchestrator/engine/plan/item_lists.hpp"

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
  // Of one item, which must outlive it. Making it takes no longer with many items than with few.
  StepView(const Situation& situation, const StepPlan& step, const Item& item);

  const StepPlan& step() const { return step_; }
  const StepRecord& record() const { return state_.step(is_anothers_record_ ? "" : step_.id()); }
  std::span<const Item> items() const { return items_; }  // without those that are left behind
  // Those that it runs on: the selection less exclusions, or the one host of a `once` step.
  const Names& hosts() const;
  const Names& hosts_of(const Item& item) const;
  Names selected_for(const Item& item) const;  // before exclusions
  const HostProgress& progress(const std::string& host, const std::string& item) const {
    return state_.progress(record(), host, item);
  }

  bool is_stale(const HostProgress& progress, const Item& item) const;
  HostState state_of(const HostProgress& progress, const Item& item) const;
  HostState state_of(const std::string& host, const Item& item) const {
    return state_of(progress(host, item.key), item);
  }
  HostState state_of(const std::string& host) const;  // that of its item that is worst off

  std::optional<std::string> too_few_hosts() const;  // by `min_hosts`
  bool complete() const;
  std::optional<HostState> common_state() const;      // when every selected host is in it
  std::map<HostState, Names> hosts_by_state() const;  // excluded hosts too
  // From the results that still count. Each names its host, unless it concerns all that were measured together.
  std::vector<steps::Finding> findings() const;

 private:
  void narrow_hosts();
  void mark_what_is_stale();
  Seq stale_before(const Item& item, HostState state) const;
  Names available_among(Names selected) const;
  std::optional<std::string> too_few_among(const Names& hosts, std::size_t available, std::size_t selected) const;
  template <typename Test>
  bool on_all_hosts(Test test) const;

  const Plan& plan_;
  const State& state_;
  const StepPlan& step_;
  bool is_anothers_record_;  // that of a step which had this id before, until a run sets it aside
  ItemList list_;
  std::span<const Item> items_;
  mutable std::optional<Names> narrowed_;
  mutable std::map<std::string, Names> hosts_by_item_;  // where they vary
  std::size_t available_ = 0;
  bool may_go_stale_ = false;
  Seq reads_stale_before_ = 0;  // a successful read that started before this event must run again
  Seq skips_stale_before_ = 0;  // the `when` of a host that was skipped before this event must be asked again
  // The steps of groups that do the same to an item, by what they did for that item alone.
  std::vector<const StepRecord*> reads_follow_;
  std::vector<const StepRecord*> skips_follow_;
};

// Whether `step` takes from `source` only what that gave for the same item.
inline bool is_paired_by_item(const StepPlan& source, const StepPlan& step) {
  return source.has_separate_items() && step.step.for_each;
}

// When the item's results in the step were last altered.
Seq last_result_for(const StepRecord& record, const std::string& item);

HostState worse_of(HostState one, HostState other);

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

// A proof that an `auto` phase keeps fresh by `max_age` is also too old for a second attempt at what follows it.
bool predates_a_rollback(const Situation& situation, const PhasePlan& phase, const Criterion& criterion);

// Whether the host's exclusion was decided for this phase: during it, during one that it follows, or by its own
// layer. The owner of a phase on another branch, or of a later one, has no say over its hosts.
bool is_excluded_for(const Situation& situation, const PhasePlan& phase, const std::string& host);

// Whether it has made a change, or has only its gate left.
bool has_got_going(const Situation& situation, const PhasePlan& phase);

// The first step that has not ended well everywhere; null when there is none.
const StepPlan* first_incomplete(const Situation& situation, const PhasePlan& phase);
// The same for one item among `steps`.
const StepPlan* first_incomplete(const Situation& situation, const std::vector<const StepPlan*>& steps,
                                 const Item& item);

}  // namespace migrate::engine
