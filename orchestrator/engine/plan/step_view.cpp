#include "orchestrator/engine/plan/step_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

int urgency(HostState state) {
  static constexpr std::array kRising{HostState::excluded, HostState::skipped, HostState::ok,
                                      HostState::undone,   HostState::pending, HostState::unreachable,
                                      HostState::failed,   HostState::running, HostState::unknown};
  return static_cast<int>(std::ranges::find(kRising, state) - kRising.begin());
}

// A `once` step stays on the host where it ran. Otherwise, excluding that host would run the change a second time.
// A step that only measured or was skipped there moves to another host, unless its gate has passed.
Names the_one_host(const State& state, const StepPlan& step, const StepRecord& record, const Names& available) {
  const bool passed = state.phase(step.phase.id()).passed();
  Names chosen = available.empty() ? Names{} : Names{available.front()};
  Seq latest = 0;
  for (const auto& [item, by_host] : record.by_item) {
    for (std::size_t index = 0; index < by_host.size(); ++index) {
      const HostProgress& progress = by_host[index];
      const std::string& host = state.hosts[index];
      const bool has_had_it = progress.is_open() || (progress.changed() && progress.state() != HostState::pending) ||
                              (is_done(progress.state()) && (passed || !state.excluded.contains(host)));
      if (!has_had_it || progress.started < latest) continue;
      chosen = {host};
      latest = progress.started;
    }
  }
  return chosen;
}

// Whether `test` is true for every item on each of `hosts`. `status` calls this for every step, so it first tries the
// host's position in the log's list, which is nearly always the same, before it looks the name up.
template <typename Test>
bool on_all_hosts(const State& state, const StepPlan& step, const StepRecord& record, const Names& hosts, Test test) {
  for (const Item& item : step.items) {
    const auto by_host = record.by_item.find(item.key);
    const std::size_t known = by_host == record.by_item.end() ? 0 : by_host->second.size();
    for (std::size_t index = 0; index < hosts.size(); ++index) {
      const bool in_order = index < known && state.hosts[index] == hosts[index];
      if (!test(in_order ? by_host->second[index] : state.progress(record, hosts[index], item.key))) return false;
    }
  }
  return true;
}

}  // namespace

bool has_taken_over_id(const State& state, const StepPlan& step) {
  const StepRecord& record = state.step(step.id());
  if (record.definitions.empty() || record.by_item.empty()) return false;
  const Texts& before = record.definitions.back();
  const Texts& now = step.definition.fields;
  // While it is on record, an edit to it is an amendment that shows what differs.
  const bool on_record = recorded_step(state, step.id()) != nullptr;
  if (on_record && (record.phase == step.phase.id() || has_same_action(before, now))) return false;
  return !is_same_work(before, now) && any_host(record, has_result);
}

StepView::StepView(const Situation& situation, const StepPlan& step)
    : state_(situation.state), step_(step), is_anothers_record_(has_taken_over_id(state_, step)) {
  if (!state_.excluded.empty() && step.manual() == nullptr) {
    narrowed_ = step.selection->hosts;
    std::erase_if(*narrowed_, [&](const std::string& host) { return state_.excluded.contains(host); });
  }
  available_ = hosts().size();
  if (step.step.once) {
    narrowed_ = the_one_host(state_, step, record(), hosts());
    one_host_is_gone_ = !hosts().empty() && situation.plan.inventory().find(hosts().front()) == nullptr;
  }
  if (state_.phase(step.phase.id()).passed()) return;

  // Rule 5.
  if (step.step.when) {
    for (const MetricName& input : metrics_in(*step.step.when)) {
      skips_stale_before_ = std::max(skips_stale_before_, state_.step(input.step).last_result);
    }
  }
  if (!step.reads()) return;
  for (const auto& source : step.sources)
    reads_stale_before_ = std::max(reads_stale_before_, state_.step(source).last_result);
  for (const PhasePlan* phase : step.phase.before) {
    for (const StepPlan& earlier : phase->steps) {
      const StepRecord& record = state_.step(earlier.id());
      reads_stale_before_ = std::max({reads_stale_before_, record.last_repeat, record.last_redo});
    }
  }
  for (const StepPlan& earlier : step.phase.steps) {
    if (&earlier == &step) break;
    const StepRecord& record = state_.step(earlier.id());
    reads_stale_before_ = std::max({reads_stale_before_, record.last_change, record.last_redo});
  }
}

bool StepView::is_stale(const HostProgress& progress) const {
  if (progress.state() == HostState::skipped) return progress.started < skips_stale_before_;
  return progress.state() == HostState::ok && progress.started < reads_stale_before_;
}

HostState StepView::state_of(const std::string& host) const {
  HostState worst = HostState::skipped;
  for (const Item& item : step_.items) {
    const HostState state = state_of(progress(host, item.key));
    if (step_.items.size() == 1) return state;
    if (urgency(state) > urgency(worst)) worst = state;
  }
  return worst;
}

std::optional<std::string> StepView::too_few_hosts() const {
  if (step_.step.once && !hosts().empty() && state_.excluded.contains(hosts().front()) &&
      !is_done(state_of(hosts().front()))) {
    return fmt::format("step {} runs once and began on {}, which is excluded; include it, or move the step with `redo`",
                       step_.id(), hosts().front());
  }
  if (one_host_is_gone_ && !is_done(state_of(hosts().front()))) {
    return fmt::format("step {} runs once and began on {}, which has left the inventory; move the step with `redo`",
                       step_.id(), hosts().front());
  }
  const std::size_t selected = step_.selection->hosts.size();
  const Share least = step_.step.min_hosts.value_or(Share{1});
  const double wanted = least.percent ? least.amount * static_cast<double>(selected) / 100 : least.amount;
  const auto needed = std::max<std::size_t>(1, static_cast<std::size_t>(std::ceil(wanted)));
  if (available_ >= needed || (step_.step.once && !step_.step.min_hosts && !hosts().empty())) return std::nullopt;
  return fmt::format("step {} needs at least {}, and {} of the {} that it selects {} left", step_.id(),
                     count_of(needed, "host"), available_, selected, available_ == 1 ? "is" : "are");
}

bool StepView::complete() const {
  return !too_few_hosts() && on_all_hosts(state_, step_, record(), hosts(),
                                          [&](const HostProgress& progress) { return is_done(state_of(progress)); });
}

std::optional<HostState> StepView::common_state() const {
  if (hosts().empty() || hosts().size() != step_.selection->hosts.size()) return std::nullopt;
  const HostState first = state_of(hosts().front());
  const bool alike = on_all_hosts(state_, step_, record(), hosts(),
                                  [&](const HostProgress& progress) { return state_of(progress) == first; });
  return alike ? std::optional(first) : std::nullopt;
}

std::map<HostState, Names> StepView::hosts_by_state() const {
  std::map<HostState, Names> groups;
  for (const auto& host : hosts()) groups[state_of(host)].push_back(host);
  if (step_.step.once || !narrowed_) return groups;
  for (const auto& host : step_.selection->hosts) {
    if (state_.excluded.contains(host)) groups[HostState::excluded].push_back(host);
  }
  return groups;
}

std::vector<steps::Finding> StepView::findings() const {
  std::vector<steps::Finding> all;
  std::set<int> shared;
  for (const auto& host : hosts()) {
    for (const Item& item : step_.items) {
      const HostProgress& its = progress(host, item.key);
      const Outcome& outcome = outcome_of(record(), its);
      if (state_of(its) == HostState::pending || (outcome.together && !shared.insert(its.outcome).second)) continue;
      for (steps::Finding finding : outcome.findings) {
        if (finding.host.empty() && !outcome.together) finding.host = host;
        all.push_back(std::move(finding));
      }
    }
  }
  return all;
}

bool is_decision_stale(const Situation& situation, const PhasePlan& phase, Seq seq) {
  const auto repeated_since = [&](const PhasePlan* where) {
    return std::ranges::any_of(where->steps, [&](const StepPlan& step) {
      // An attestation made before the first attempt stays valid across retries.
      const StepRecord& record = situation.state.step(step.id());
      return seq < record.last_redo || (record.first_change < seq && seq < record.last_repeat);
    });
  };
  return repeated_since(&phase) || std::ranges::any_of(phase.before, repeated_since);
}

bool is_excluded_for(const Situation& situation, const PhasePlan& phase, const std::string& host) {
  const auto during = situation.state.excluded_during.find(host);
  return during != situation.state.excluded_during.end() &&
         std::ranges::any_of(during->second, [&](const std::string& id) {
           const PhasePlan* decided = situation.plan.find_phase(id);
           return decided != nullptr && (decided->phase.owner == phase.phase.owner || has(phase.before, decided));
         });
}

const StepPlan* first_incomplete(const Situation& situation, const PhasePlan& phase) {
  for (const StepPlan& step : phase.steps) {
    if (!StepView(situation, step).complete()) return &step;
  }
  return nullptr;
}

}  // namespace migrate::engine
