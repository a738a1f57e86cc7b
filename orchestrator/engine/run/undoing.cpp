#include "orchestrator/engine/run/undoing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/plan/items.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"

namespace migrate::engine {

StepUndoer::StepUndoer(const RunContext& run, const StepPlan& step, std::string only, const Texts& stuck)
    : run_(run),
      step_(step),
      only_(std::move(only)),
      stuck_(stuck),
      references_(run.situation(), run.settings.secrets, Purpose::undoing),
      items_(items_last_first()) {
  const Names hosts = changed_hosts(run.recorder.state(), step.id(), only_);
  at_once_ = std::min(run.settings.fanout, batch_size(step.step.batch, step.step.batch.size(), hosts.size()));
  for (const auto& host : hosts) {
    if (stuck_.contains(host)) continue;
    if (ready_.empty() || !step.together() || step.step.undo) ready_.emplace_back();
    ready_.back().push_back(host);
  }
}

std::vector<Item> StepUndoer::items_last_first() const {
  const auto as_it_ran = [&](const std::string& key) -> std::optional<Item> {
    const HostRow& row = row_of(record(), key);
    const auto changed = std::ranges::find_if(row, &HostStateMachine::changed);
    if (changed == row.end()) return std::nullopt;
    if (step_.has_separate_items()) return item_from_record(key, outcome_of(record(), *changed).item_value);
    const Value value = item_as_it_ran(record(), *changed, key);
    return Item{key, value.is_null() ? key : value};
  };
  std::vector<Item> items;
  if (!only_.empty()) {
    if (auto item = as_it_ran(only_)) items.push_back(std::move(*item));
    return items;
  }
  items = *listed_items(run_.plan, run_.recorder.state(), step_);
  std::set<std::string> listed;
  for (const Item& item : items) listed.insert(item.key);
  for (const auto& [key, row] : record().by_item) {
    if (listed.contains(key)) continue;
    if (auto item = as_it_ran(key)) items.push_back(std::move(*item));
  }
  std::ranges::reverse(items);
  return items;
}

void StepUndoer::note_ended(const AttemptPlace& ended) {
  --running_;
  ready_.push_front(ended.hosts);
}

Program::Outlook StepUndoer::advance() {
  while (!ready_.empty() && running_ < at_once_) {
    const Names hosts = std::move(ready_.front());
    ready_.pop_front();
    undo_next_item(hosts);
  }
  return running_ > 0 ? Program::Outlook::more_to_start : Program::Outlook::nothing_more;
}

// An undo is a change too: one that failed or was lost runs again only when a person asks.
bool StepUndoer::may_undo(const HostProgress& progress) const {
  if (progress.is_open()) return false;
  if (progress.undo_state() == HostState::pending) return true;
  if (progress.undo_state() == HostState::unreachable) return progress.started < run_.started;
  return progress.ended < run_.started && (run_.retry_failed || step_.step.effect != Effect::change);
}

// A script's items may depend on each other, so they are undone strictly in order. A kind's items are separate
// things, such as jobs, and one that cannot be brought back must not keep the others down.
bool StepUndoer::blocks_earlier_items(const HostProgress& progress) const {
  if (!progress.changed() || may_undo(progress)) return false;
  return step_.step.undo.has_value() || progress.undo_state() != HostState::failed || progress.is_open();
}

void StepUndoer::undo_next_item(Names hosts) {
  for (std::size_t index = reached_[hosts.front()]; index < items_.size() && !hosts.empty(); ++index) {
    const Item& item = items_[index];
    std::erase_if(hosts, [&](const auto& host) { return blocks_earlier_items(progress(host, item.key)); });
    Names changed = hosts;
    std::erase_if(changed, [&](const auto& host) {
      return !progress(host, item.key).changed() || !may_undo(progress(host, item.key));
    });
    if (changed.empty()) continue;
    auto spec = specify_attempt(run_.situation(), references_, step_, changed, item, true);
    if (!spec) {
      for (const auto& host : changed) troubles_[host] = spec.error().message;
      return;
    }
    for (const auto& host : hosts) reached_[host] = index;
    // Hosts that had only earlier items wait for those that have this one.
    if (changed.size() < hosts.size()) {
      std::erase_if(hosts, [&](const auto& host) { return has(changed, host); });
      ready_.push_back(hosts);
    }
    ++running_;
    return run_.attempts.start(std::move(*spec), 1);
  }
}

// One for each item whose undo did not succeed on the host.
std::vector<StepUndoer::WhyLeft> StepUndoer::why_left(const std::string& host) const {
  if (stuck_.contains(host)) return {{Exit::failed, fmt::format("step {} must be undone first", stuck_.at(host))}};
  std::vector<WhyLeft> reasons;
  if (troubles_.contains(host)) reasons.push_back({Exit::failed, troubles_.at(host), Cure::by_hand});
  for (const Item& item : items_) {
    const HostProgress& left = progress(host, item.key);
    if (!left.changed() || (!left.is_open() && left.undo_state() == HostState::pending)) continue;
    const bool waits_for_change = std::holds_alternative<stage::Running>(left.stage());
    const HostState how = waits_for_change ? HostState::unreachable : left.undo_state();
    const std::string which = item.key.empty() || !only_.empty() ? "" : " for " + item.key;
    reasons.push_back({how == HostState::unknown ? Exit::unknown : Exit::failed,
                       fmt::format("{}{}: {}", name_of(how), which, reason_of(record(), left)),
                       left.is_open() || how == HostState::unreachable ? Cure::again : Cure::retry});
  }
  if (reasons.empty()) reasons.push_back({Exit::failed, "its undo did not run"});
  return reasons;
}

std::map<StepUndoer::WhyLeft, Names> StepUndoer::left() const {
  const State& state = run_.recorder.state();
  std::map<WhyLeft, Names> groups;
  for (const auto& host : changed_hosts(state, step_.id(), only_)) {
    for (WhyLeft& why : why_left(host)) {
      if (state.excluded.contains(host)) why.exit = Exit::ok;
      groups[why].push_back(host);
    }
  }
  return groups;
}

ItemUndoer::ItemUndoer(const RunContext& run, std::vector<const StepPlan*> steps, std::string item, const Texts& stuck)
    : run_(run), steps_(std::move(steps)), item_(std::move(item)), stuck_(stuck) {}

Program::Outlook ItemUndoer::advance() {
  for (; !steps_.empty(); steps_.pop_back(), undoer_.reset()) {
    const StepPlan& step = *steps_.back();
    if (!step.can_undo()) continue;
    if (!undoer_) undoer_.emplace(run_, step, item_, stuck_);
    if (undoer_->advance() == Program::Outlook::more_to_start) return Program::Outlook::more_to_start;
    if (has_undo_due(run_.recorder.state(), {&step}, item_)) break;
  }
  return Program::Outlook::nothing_more;
}

}  // namespace migrate::engine
