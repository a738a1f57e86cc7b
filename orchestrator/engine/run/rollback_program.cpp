#include "orchestrator/engine/run/rollback_program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "orchestrator/engine/run/refusal.hpp"
#include "orchestrator/engine/run/rollback_scope.hpp"
#include "orchestrator/engine/run/step_runner.hpp"

namespace migrate::engine {
namespace {

class RollbackProgram : public Program {
 public:
  RollbackProgram(const RunContext& run, const PhasePlan& phase)
      : run_(run), phase_(phase), phases_(phases_rolled_back_with(phase)) {
    // What is running ends first. A change is left to finish, since half of one is harder to undo.
    std::vector<std::pair<Seq, AttemptStarted>> open;
    for (const auto& [id, attempt] : run.recorder.state().attempts) {
      if (has(phases_, attempt.phase)) open.emplace_back(id, attempt.start);
    }
    for (const auto& [id, start] : open) {
      run.attempts.resume(id, start.undo ? MayStart::anything : MayStart::nothing);
      if (start.effect == Effect::read) run.attempts.stop(id);
    }
  }

  Outlook advance(const std::vector<AttemptPlace>& ended) override {
    for (const auto& attempt : ended) {
      if (todo_) ready_.push_front(attempt.hosts);
    }
    if (!todo_ && run_.attempts.active() > 0) return Outlook::more_to_start;
    if (!todo_) todo_ = changes_to_undo(run_.situation(), phase_);
    while (true) {
      while (!ready_.empty() && run_.attempts.active() < at_once_) {
        const Names hosts = std::move(ready_.front());
        ready_.pop_front();
        undo_next_item(hosts);
      }
      if (run_.attempts.active() > 0) return Outlook::more_to_start;
      if (next_ > 0) close_step();
      if (next_ == todo_->size()) return Outlook::nothing_more;
      open_step((*todo_)[next_++]);
    }
  }

  std::vector<Obstacle> finish() override {
    const Names steps = steps_in(run_.situation(), phases_);
    run_.recorder.record({phase_.id(), "", RollbackEnded{phases_, steps, messages_of(left_)}});
    return left_;
  }

 private:
  const ChangeToUndo& current() const { return (*todo_)[next_ - 1]; }
  const State& state() const { return run_.recorder.state(); }
  const HostProgress& progress(const std::string& host, const std::string& item) const {
    return state().progress(state().step(current().step), host, item);
  }

  void open_step(const ChangeToUndo& change) {
    troubles_.clear();
    if (!change.can_be_undone()) return;
    const StepPlan& step = *change.plan;
    items_ = items_last_first();
    reached_.clear();
    references_.emplace(run_.situation(), run_.settings.secrets, Purpose::undoing);
    at_once_ = std::min(run_.settings.fanout, batch_size(step.step, step.step.batch.size(), change.hosts.size()));
    for (const auto& host : change.hosts) {
      if (stuck_.contains(host)) continue;
      if (ready_.empty() || !step.together() || step.step.undo) ready_.emplace_back();
      ready_.back().push_back(host);
    }
  }

  // An undo is a change too: one that failed or was lost runs again only when a person asks.
  bool may_undo(const HostProgress& progress) const {
    if (progress.is_open()) return false;
    if (progress.undo_state() == HostState::pending) return true;
    if (progress.undo_state() == HostState::unreachable) return progress.started < run_.started;
    return progress.ended < run_.started && (run_.retry_failed || current().plan->step.effect != Effect::change);
  }

  std::vector<Item> items_last_first() const {
    std::vector<Item> items = current().plan->items;
    std::set<std::string> listed;
    for (const Item& item : items) listed.insert(item.key);
    const StepRecord& record = state().step(current().step);
    for (const auto& [key, by_host] : record.by_item) {
      const auto changed = std::ranges::find_if(by_host, &HostStateMachine::changed);
      if (listed.contains(key) || changed == by_host.end()) continue;
      const Value value = item_as_it_ran(record, *changed, key);
      items.push_back({key, value.is_null() ? key : value});
    }
    std::ranges::reverse(items);
    return items;
  }

  // A script's items may depend on each other, so they are undone strictly in order. A kind's items are separate
  // things, such as jobs, and one that cannot be brought back must not keep the others down.
  bool blocks_earlier_items(const HostProgress& progress) const {
    if (!progress.changed() || may_undo(progress)) return false;
    return current().plan->step.undo.has_value() || progress.undo_state() != HostState::failed || progress.is_open();
  }

  void undo_next_item(Names hosts) {
    for (std::size_t index = reached_[hosts.front()]; index < items_.size() && !hosts.empty(); ++index) {
      const Item& item = items_[index];
      std::erase_if(hosts, [&](const auto& host) { return blocks_earlier_items(progress(host, item.key)); });
      Names changed = hosts;
      std::erase_if(changed, [&](const auto& host) {
        return !progress(host, item.key).changed() || !may_undo(progress(host, item.key));
      });
      if (changed.empty()) continue;
      auto spec = specify_attempt(run_.situation(), *references_, *current().plan, changed, item, true);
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
      return run_.attempts.start(std::move(*spec), 1);
    }
  }

  enum class Cure { roll_back_again, retry, by_hand };
  struct WhyLeft {
    Exit exit = Exit::failed;
    std::string message;
    Cure cure = Cure::roll_back_again;

    auto operator<=>(const WhyLeft&) const = default;
  };

  // One for each item whose undo did not succeed on the host.
  std::vector<WhyLeft> why_left(const std::string& host) const {
    if (stuck_.contains(host))
      return {{Exit::failed, fmt::format("step {} must be undone there first", stuck_.at(host))}};
    std::vector<WhyLeft> reasons;
    if (troubles_.contains(host)) reasons.push_back({Exit::failed, troubles_.at(host), Cure::by_hand});
    const StepRecord& record = state().step(current().step);
    for (const auto& [item, by_host] : record.by_item) {
      const HostProgress& left = progress(host, item);
      if (!left.changed() || (!left.is_open() && left.undo_state() == HostState::pending)) continue;
      const bool waits_for_change = std::holds_alternative<stage::Running>(left.stage());
      const HostState how = waits_for_change ? HostState::unreachable : left.undo_state();
      reasons.push_back(
          {how == HostState::unknown ? Exit::unknown : Exit::failed,
           fmt::format("{}{}: {}", name_of(how), item.empty() ? "" : " for " + item, reason_of(record, left)),
           left.is_open() || how == HostState::unreachable ? Cure::roll_back_again : Cure::retry});
    }
    if (reasons.empty()) reasons.push_back({Exit::failed, "its undo did not run"});
    return reasons;
  }

  // `--retry-failed` is advised only where nothing less will do, since it repeats undos.
  std::vector<Advice> advice_for(Cure cure, const Names& hosts) const {
    const Advice by_hand = advice::undone_by_hand(current().step, hosts);
    if (cure == Cure::retry) return {advice::retry_failed_undos(phase_.id()), by_hand};
    if (cure == Cure::by_hand) return {by_hand, advice::rollback(phase_.id())};
    return {advice::rollback(phase_.id())};
  }

  // Lists where the step is not undone. Earlier steps stay on those hosts too, so that undos keep their order.
  void close_step() {
    const std::string& id = current().step;
    const Names hosts = changed_hosts(state(), id);
    if (hosts.empty()) return;
    if (!current().can_be_undone()) {
      left_.push_back({Exit::ok, fmt::format("step {} has no undo, so its change stays on {}", id, fold_nodes(hosts))});
      const StepPlan* step = current().plan;
      if (step != nullptr && step->step.effect == Effect::change) left_.back().next = {advice::redo(id)};
      return;
    }
    std::map<WhyLeft, Names> groups;
    for (const auto& host : hosts) {
      for (WhyLeft& why : why_left(host)) {
        if (state().excluded.contains(host)) why.exit = Exit::ok;
        groups[why].push_back(host);
      }
    }
    for (const auto& [why, names] : groups) {
      left_.push_back({why.exit, fmt::format("step {} was not undone on {}: {}", id, fold_nodes(names), why.message),
                       advice_for(why.cure, names)});
    }
    for (const auto& host : hosts) stuck_.emplace(host, id);
  }

  const RunContext& run_;
  const PhasePlan& phase_;
  Names phases_;
  std::optional<std::vector<ChangeToUndo>> todo_;  // once what was running has ended
  std::size_t next_ = 0;
  std::size_t at_once_ = 1;
  std::optional<References> references_;
  std::vector<Item> items_;                     // of the present step, last first
  std::map<std::string, std::size_t> reached_;  // by host: its place among those
  std::deque<Names> ready_;
  Texts troubles_;  // by host: why this step's undo cannot be prepared
  Texts stuck_;     // by host: the later step that is not undone
  std::vector<Obstacle> left_;
};

}  // namespace

std::unique_ptr<Program> rollback_program(const RunContext& run, const PhasePlan& phase) {
  return std::make_unique<RollbackProgram>(run, phase);
}

}  // namespace migrate::engine
