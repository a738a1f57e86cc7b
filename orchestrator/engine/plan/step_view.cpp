#include "orchestrator/engine/plan/step_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "orchestrator/engine/plan/definition.hpp"
#include "steps/binding/item_hosts.hpp"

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
Names the_one_host(const State& state, const StepPlan& step, const std::vector<const HostRow*>& rows,
                   const Names& available) {
  const bool passed = state.phase(step.phase.id()).passed();
  Names chosen = available.empty() ? Names{} : Names{available.front()};
  Seq latest = 0;
  for (const HostRow* row : rows) {
    for (const std::size_t index : row->indexes()) {
      const HostProgress& progress = (*row)[index];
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

bool takes_items_of(const StepPlan& step, const StepPlan& earlier) {
  return has(step.peers, &earlier) || has(step.sieves, &earlier);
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

Seq last_result_for(const StepRecord& record, const std::string& item) {
  Seq last = 0;
  for (const HostProgress& progress : row_of(record, item)) last = std::max({last, progress.started, progress.ended});
  return last;
}

HostState worse_of(HostState one, HostState other) { return urgency(other) > urgency(one) ? other : one; }

StepView::StepView(const Situation& situation, const StepPlan& step)
    : plan_(situation.plan),
      state_(situation.state),
      step_(step),
      is_anothers_record_(has_taken_over_id(state_, step)),
      list_(listed_items(plan_, state_, step)) {
  if (const std::set<std::string> left = left_items(state_, step); !left.empty()) {
    std::vector<Item> rest = *list_;
    std::erase_if(rest, [&](const Item& item) { return left.contains(item.key); });
    list_ = std::make_shared<const std::vector<Item>>(std::move(rest));
  }
  items_ = *list_;
  narrow_hosts();
  mark_what_is_stale();
}

StepView::StepView(const Situation& situation, const StepPlan& step, const Item& item)
    : plan_(situation.plan),
      state_(situation.state),
      step_(step),
      is_anothers_record_(has_taken_over_id(state_, step)),
      items_(&item, 1) {
  narrow_hosts();
  mark_what_is_stale();
}

Names StepView::available_among(Names selected) const {
  std::erase_if(selected, [&](const std::string& host) { return state_.excluded.contains(host); });
  return selected;
}

void StepView::narrow_hosts() {
  if (step_.hosts_vary_by_item()) return;
  if (!state_.excluded.empty() && step_.manual() == nullptr) narrowed_ = available_among(step_.selection->hosts);
  available_ = hosts().size();
  if (!step_.step.once) return;
  std::vector<const HostRow*> rows;
  for (const auto& [item, row] : record().by_item) rows.push_back(&row);
  narrowed_ = the_one_host(state_, step_, rows, hosts());
}

// Rule 5.
void StepView::mark_what_is_stale() {
  may_go_stale_ = !state_.phase(step_.phase.id()).passed();
  if (!may_go_stale_) return;
  const auto follow = [&](const std::string& source, Seq& before, std::vector<const StepRecord*>& by_item) {
    if (is_paired_by_item(plan_.step(source), step_)) return by_item.push_back(&state_.step(source));
    before = std::max(before, state_.step(source).last_result);
  };
  if (step_.step.when) {
    for (const MetricName& input : metrics_in(*step_.step.when)) follow(input.step, skips_stale_before_, skips_follow_);
  }
  if (!step_.reads()) return;
  for (const auto& source : step_.sources) follow(source, reads_stale_before_, reads_follow_);
  // A change in its own phase counts whenever it is sent, and one in an earlier phase only when it is repeated.
  const auto follow_changes = [&](const StepPlan& earlier, Seq StepRecord::* what_counts) {
    const StepRecord& record = state_.step(earlier.id());
    if (!takes_items_of(step_, earlier)) {
      reads_stale_before_ = std::max({reads_stale_before_, record.*what_counts, record.last_redo});
    } else if (!earlier.reads()) {
      reads_follow_.push_back(&record);
    }
  };
  for (const PhasePlan* phase : step_.phase.before) {
    for (const StepPlan& earlier : phase->steps) follow_changes(earlier, &StepRecord::last_repeat);
  }
  for (const StepPlan& earlier : step_.phase.steps) {
    if (&earlier == &step_) break;
    follow_changes(earlier, &StepRecord::last_change);
  }
}

const Names& StepView::hosts() const {
  if (!step_.hosts_vary_by_item()) return narrowed_ ? *narrowed_ : step_.selection->hosts;
  if (narrowed_) return *narrowed_;
  std::set<std::string_view> seen;
  Names& all = narrowed_.emplace();
  for (const Item& item : items_) {
    for (const auto& host : hosts_of(item)) {
      if (seen.insert(host).second) all.push_back(host);
    }
  }
  return all;
}

Names StepView::selected_for(const Item& item) const {
  if (!step_.step.item_hosts) return step_.selection->hosts;
  if (item.is_placeholder()) return {std::string(kLocalHost)};
  const auto hosts = steps::hosts_of_item(plan_.inventory(), *step_.step.item_hosts, item.value);
  return hosts ? names_of(*hosts) : Names{};
}

const Names& StepView::hosts_of(const Item& item) const {
  if (!step_.hosts_vary_by_item()) return hosts();
  const auto [found, is_new] = hosts_by_item_.try_emplace(item.key);
  Names& hosts = found->second;
  if (!is_new) return hosts;
  hosts = available_among(selected_for(item));
  if (step_.step.once) hosts = the_one_host(state_, step_, {&row_of(record(), item.key)}, hosts);
  return hosts;
}

Seq StepView::stale_before(const Item& item, HostState state) const {
  const bool skipped = state == HostState::skipped;
  if (!skipped && (state != HostState::ok || !step_.reads())) return 0;
  Seq before = std::max(item.since, skipped ? skips_stale_before_ : reads_stale_before_);
  for (const StepRecord* earlier : skipped ? skips_follow_ : reads_follow_) {
    before = std::max(before, last_result_for(*earlier, item.key));
  }
  return before;
}

bool StepView::is_stale(const HostProgress& progress, const Item& item) const {
  return may_go_stale_ && progress.started < stale_before(item, progress.state());
}

HostState StepView::state_of(const HostProgress& progress, const Item& item) const {
  // What a failed item has yet to have undone is no mystery.
  if (step_.step.group && progress.is_left_over() && has_failed(state_, step_, item.key)) {
    return progress.undo_state() == HostState::pending ? HostState::failed : progress.undo_state();
  }
  return is_stale(progress, item) ? HostState::pending : progress.state();
}

HostState StepView::state_of(const std::string& host) const {
  HostState worst = HostState::skipped;
  for (const Item& item : items_) {
    if (!step_.hosts_vary_by_item() || has(hosts_of(item), host)) worst = worse_of(worst, state_of(host, item));
  }
  return worst;
}

std::optional<std::string> StepView::too_few_among(const Names& hosts, std::size_t available,
                                                   std::size_t selected) const {
  if (step_.step.once && !hosts.empty() && !is_done(state_of(hosts.front()))) {
    if (state_.excluded.contains(hosts.front())) {
      return fmt::format(
          "step {} runs once and began on {}, which is excluded; include it, or move the step with `redo`", step_.id(),
          hosts.front());
    }
    if (plan_.inventory().find(hosts.front()) == nullptr) {
      return fmt::format("step {} runs once and began on {}, which has left the inventory; move the step with `redo`",
                         step_.id(), hosts.front());
    }
  }
  const Share least = step_.step.min_hosts.value_or(Share{1});
  const double wanted = least.percent ? least.amount * static_cast<double>(selected) / 100 : least.amount;
  const auto needed = std::max<std::size_t>(1, static_cast<std::size_t>(std::ceil(wanted)));
  if (available >= needed || (step_.step.once && !step_.step.min_hosts && !hosts.empty())) return std::nullopt;
  return fmt::format("step {} needs at least {}, and {} of the {} that it selects {} left", step_.id(),
                     count_of(needed, "host"), available, selected, available == 1 ? "is" : "are");
}

std::optional<std::string> StepView::too_few_hosts() const {
  if (!step_.hosts_vary_by_item()) return too_few_among(hosts(), available_, step_.selection->hosts.size());
  for (const Item& item : items_) {
    if (items_.size() > 1) {
      if (auto few = StepView({plan_, state_, {}}, step_, item).too_few_hosts()) return few;
      continue;
    }
    const Names selected = selected_for(item);
    if (selected.empty() && step_.step.item_hosts) {
      const auto none = steps::hosts_of_item(plan_.inventory(), *step_.step.item_hosts, item.value);
      return fmt::format("step {} has no host for the item {}: {}", step_.id(), item.key, none.error().message);
    }
    const auto few = too_few_among(hosts_of(item), available_among(selected).size(), selected.size());
    if (few) return fmt::format("for the item {}, {}", item.key, *few);
  }
  return std::nullopt;
}

// `status` calls this for every step, so it first tries the host's position in the log's list, which is nearly always
// the same, before it looks the name up.
template <typename Test>
bool StepView::on_all_hosts(Test test) const {
  const StepRecord& own = record();
  for (const Item& item : items_) {
    const HostRow& row = row_of(own, item.key);
    const Names& hosts = hosts_of(item);
    for (std::size_t index = 0; index < hosts.size(); ++index) {
      const bool in_order = row.covers(index) && state_.hosts[index] == hosts[index];
      if (!test(state_of(in_order ? row[index] : state_.progress(own, hosts[index], item.key), item))) return false;
    }
  }
  return true;
}

bool StepView::complete() const {
  const auto is_failed = [&](const Item& item) { return has_failed(state_, step_, item.key); };
  return on_all_hosts(is_done) && !too_few_hosts() && std::ranges::none_of(items_, is_failed);
}

std::optional<HostState> StepView::common_state() const {
  if (step_.hosts_vary_by_item() || hosts().empty() || hosts().size() != step_.selection->hosts.size())
    return std::nullopt;
  const HostState first = state_of(hosts().front());
  return on_all_hosts([&](HostState state) { return state == first; }) ? std::optional(first) : std::nullopt;
}

std::map<HostState, Names> StepView::hosts_by_state() const {
  std::map<HostState, Names> groups;
  if (step_.hosts_vary_by_item()) {
    std::map<std::string_view, HostState> worst;
    for (const Item& item : items_) {
      for (const auto& host : hosts_of(item)) {
        HostState& state = worst.try_emplace(host, HostState::skipped).first->second;
        state = worse_of(state, state_of(host, item));
      }
    }
    for (const auto& host : hosts()) groups[worst.at(host)].push_back(host);
  } else {
    for (const auto& host : hosts()) groups[state_of(host)].push_back(host);
  }
  if (step_.step.once || state_.excluded.empty() || (step_.step.item_hosts && step_.list_source())) return groups;
  for (const auto& host : step_.selection->hosts) {
    if (state_.excluded.contains(host)) groups[HostState::excluded].push_back(host);
  }
  return groups;
}

std::vector<steps::Finding> StepView::findings() const {
  std::vector<steps::Finding> all;
  std::set<int> shared;
  for (const Item& item : items_) {
    for (const auto& host : hosts_of(item)) {
      const HostProgress& its = progress(host, item.key);
      const Outcome& outcome = outcome_of(record(), its);
      if (state_of(its, item) == HostState::pending || (outcome.together && !shared.insert(its.outcome).second))
        continue;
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

bool predates_a_rollback(const Situation& situation, const PhasePlan& phase, const Criterion& criterion) {
  const auto* comparison = std::get_if<Comparison>(&criterion.test);
  if (!phase.phase.automatic || comparison == nullptr || !comparison->max_age) return false;
  const Seq measured = situation.state.step(metrics_in(*comparison).front().step).last_result;
  return std::ranges::any_of(
      phase.after, [&](const PhasePlan* later) { return situation.state.phase(later->id()).last_rollback > measured; });
}

bool is_excluded_for(const Situation& situation, const PhasePlan& phase, const std::string& host) {
  const auto during = situation.state.excluded_during.find(host);
  return during != situation.state.excluded_during.end() &&
         std::ranges::any_of(during->second, [&](const std::string& id) {
           const PhasePlan* decided = situation.plan.find_phase(id);
           return decided != nullptr && (decided->phase.owner == phase.phase.owner || has(phase.before, decided));
         });
}

bool has_got_going(const Situation& situation, const PhasePlan& phase) {
  const PhaseRecord& record = situation.state.phase(phase.id());
  if (!record.begun() || record.rolled_back()) return false;
  const auto has_changed = [&](const StepPlan& step) {
    return situation.state.step(step.id()).last_change > record.last_rollback;
  };
  return record.passed() || std::ranges::any_of(phase.steps, has_changed) ||
         first_incomplete(situation, phase) == nullptr;
}

const StepPlan* first_incomplete(const Situation& situation, const PhasePlan& phase) {
  for (const StepPlan& step : phase.steps) {
    if (!StepView(situation, step).complete()) return &step;
  }
  return nullptr;
}

const StepPlan* first_incomplete(const Situation& situation, const std::vector<const StepPlan*>& steps,
                                 const Item& item) {
  const auto found = std::ranges::find_if_not(
      steps, [&](const StepPlan* step) { return StepView(situation, *step, item).complete(); });
  return found == steps.end() ? nullptr : *found;
}

}  // namespace migrate::engine
