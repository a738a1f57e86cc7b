#include "orchestrator/engine/run/rollback_program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "inventory/node_set.hpp"
#include "orchestrator/engine/run/refusal.hpp"
#include "orchestrator/engine/run/undoing.hpp"

namespace migrate::engine {
namespace {

using Cure = StepUndoer::Cure;

class RollbackProgram : public Program {
 public:
  RollbackProgram(const RunContext& run, const PhasePlan& phase, std::string item)
      : run_(run), phase_(phase), phases_(phases_rolled_back_with(phase)), only_(std::move(item)) {
    // What is running ends first. A change is left to finish, since half of one is harder to undo.
    std::vector<std::pair<Seq, AttemptStarted>> open;
    for (const auto& [id, attempt] : state().attempts) {
      if (has(phases_, attempt.phase) && (only_.empty() || attempt.start.item == only_))
        open.emplace_back(id, attempt.start);
    }
    for (const auto& [id, start] : open) {
      run.attempts.resume(id, start.undo ? MayStart::anything : MayStart::nothing);
      if (start.effect == Effect::read) run.attempts.stop(id);
    }
    for (const Seq id : attempts_in_the_way()) run.attempts.resume(id, MayStart::only_to_finish_a_change);
  }

  Outlook advance(const std::vector<AttemptPlace>& ended) override {
    if (todo_) std::ranges::for_each(ended, [this](const AttemptPlace& attempt) { note_ended(attempt); });
    if (!todo_ && run_.attempts.active() > 0) return Outlook::more_to_start;
    if (!todo_) todo_ = changes_to_undo(run_.situation(), phase_, only_);
    while ((step_undoer_ ? advance_step() : advance_items()) == Outlook::nothing_more) {
      close_part();
      if (next_ == todo_->size()) return Outlook::nothing_more;
      open_part();
    }
    return Outlook::more_to_start;
  }

  std::vector<Obstacle> finish() override {
    Names steps = steps_in(run_.situation(), phases_);
    if (!only_.empty()) std::erase_if(steps, [&](const auto& id) { return !state().step(id).by_item.contains(only_); });
    run_.recorder.record({phase_.id(), "", RollbackEnded{phases_, steps, messages_of(left_), only_}});
    return left_;
  }

 private:
  const State& state() const { return run_.recorder.state(); }

  // Those of other items that a dead run has left, where they take every place among a step's `parallel`.
  std::vector<Seq> attempts_in_the_way() const {
    std::map<const StepPlan*, std::map<std::string, std::vector<Seq>>> by_part;
    for (const auto& [id, attempt] : state().attempts) {
      const StepPlan* step = run_.plan.find_step(attempt.step);
      if (only_.empty() || attempt.start.item == only_ || step == nullptr || !has(phases_, attempt.phase)) continue;
      by_part[step->peers.front()][attempt.start.item].push_back(id);
    }
    std::vector<Seq> ids;
    for (const auto& [first, by_item] : by_part) {
      if (std::ssize(by_item) < first->step.parallel) continue;
      if (!any_result(state(), first->peers, only_, &HostStateMachine::changed)) continue;
      for (const auto& [item, its] : by_item) append(ids, its);
    }
    std::ranges::sort(ids);
    return ids;
  }

  void note_ended(const AttemptPlace& ended) {
    if (step_undoer_) return step_undoer_->note_ended(ended);
    lanes_.at(ended.item).note_ended(ended);
    with_news_.insert(ended.item);
  }

  // A part is one step, or steps whose items go through them separately, and so come back through them separately.
  void open_part() {
    part_ = {(*todo_)[next_++]};
    const StepPlan* last = part_.front().plan;
    if (only_.empty() && (last == nullptr || (!last->step.group && last->step.parallel == 1))) {
      stuck_for_step_ = stuck_;
      stuck_for_step_.insert(stuck_for_an_item_.begin(), stuck_for_an_item_.end());
      if (last != nullptr) wait_for_its_users(*last);
      if (part_.front().can_be_undone()) step_undoer_.emplace(run_, *last, "", stuck_for_step_);
      return;
    }
    while (next_ < todo_->size() && (!only_.empty() || has(last->peers, (*todo_)[next_].plan)))
      part_.push_back((*todo_)[next_++]);
    steps_.clear();
    for (const ChangeToUndo& change : std::views::reverse(part_)) {
      if (change.can_be_undone()) steps_.push_back(change.plan);
    }
    waiting_ = only_.empty() ? changed_items_last_first(*last) : std::deque{only_};
    at_a_time_ = only_.empty() ? static_cast<std::size_t>(last->step.parallel) : 1;
    if (only_.empty() && last->step.group && !last->step.group->batch.empty()) {
      const std::vector<Share>& batch = last->step.group->batch;
      at_a_time_ = std::min(at_a_time_, batch_size(batch, batch.size(), waiting_.size()));
    }
  }

  // One kind may hand a job to another on another host. It must not have the job back while that one still has it.
  void wait_for_its_users(const StepPlan& step) {
    if (step.kind == nullptr) return;
    for (const StepPlan* later : not_undone_) {
      const auto* uses = std::get_if<UsesAction>(&later->step.action);
      const auto names_it = [&](const Reference& reference) {
        return reference.root == Reference::Root::steps && reference.path.front() == step.id();
      };
      if (uses == nullptr || std::ranges::none_of(references_in({uses->with}), names_it)) continue;
      for (const auto& host : changed_hosts(state(), step.id())) stuck_for_step_.emplace(host, later->id());
    }
  }

  std::deque<std::string> changed_items_last_first(const StepPlan& member) const {
    std::deque<std::string> items;
    std::set<std::string> seen;
    const auto add = [&](const std::string& item) {
      if (seen.insert(item).second && any_result(state(), steps_, item, &HostStateMachine::changed))
        items.push_front(item);
    };
    const ItemList listed = listed_items(run_.plan, state(), member);
    for (const Item& item : *listed) add(item.key);
    for (const StepPlan* step : steps_) {
      for (const auto& [item, row] : state().step(step->id()).by_item) add(item);
    }
    return items;
  }

  Outlook advance_step() {
    if (step_undoer_->advance() == Outlook::more_to_start) return Outlook::more_to_start;
    note_left(*part_.front().plan, "", step_undoer_->left(), stuck_);
    step_undoer_.reset();
    return Outlook::nothing_more;
  }

  Outlook advance_items() {
    for (const auto& item : std::exchange(with_news_, {})) advance_lane(item);
    while (!waiting_.empty() && lanes_.size() < at_a_time_) {
      const std::string item = std::move(waiting_.front());
      waiting_.pop_front();
      if (stuck_items_.contains(item)) continue;
      lanes_.try_emplace(item, run_, steps_, item, stuck_);
      advance_lane(item);
    }
    return lanes_.empty() ? Outlook::nothing_more : Outlook::more_to_start;
  }

  void advance_lane(const std::string& item) {
    ItemUndoer& lane = lanes_.at(item);
    if (lane.advance() == Outlook::more_to_start) return;
    if (const StepPlan* step = lane.stopped_at()) {
      note_left(*step, item, lane.left(), stuck_for_an_item_);
      stuck_items_.insert(item);
    }
    lanes_.erase(item);
  }

  // `--retry-failed` is advised only where nothing less will do, since it repeats undos.
  std::vector<Advice> advice_for(Cure cure, const std::string& step, const Names& hosts,
                                 const std::string& item) const {
    const Advice by_hand = advice::for_item(advice::undone_by_hand(step, hosts), item);
    const Advice again = advice::for_item(advice::rollback(phase_.id()), only_);
    if (cure == Cure::retry) return {advice::for_item(advice::retry_failed_undos(phase_.id()), only_), by_hand};
    if (cure == Cure::by_hand) return {by_hand, again};
    return {again};
  }

  // Earlier steps stay on those hosts too, so that undos keep their order.
  void note_left(const StepPlan& step, const std::string& item, const std::map<StepUndoer::WhyLeft, Names>& left,
                 Texts& stuck) {
    if (!left.empty() && !has(not_undone_, &step)) not_undone_.push_back(&step);
    for (const auto& [why, hosts] : left) {
      left_.push_back({why.exit,
                       fmt::format("step {} was not undone on {}{}: {}", step.id(), fold_nodes(hosts),
                                   item.empty() ? "" : " for " + item, why.message),
                       advice_for(why.cure, step.id(), hosts, item)});
      for (const auto& host : hosts) stuck.emplace(host, step.id());
    }
  }

  void close_part() {
    for (const ChangeToUndo& change : std::exchange(part_, {})) {
      if (change.can_be_undone() || (change.plan != nullptr && change.plan->only_looks())) continue;
      left_.push_back({Exit::ok, fmt::format("step {} has no undo, so its change stays on {}", change.step,
                                             fold_nodes(change.hosts))});
      const bool would_block = change.plan != nullptr && change.plan->step.effect == Effect::change && only_.empty();
      if (would_block) left_.back().next = {advice::redo(change.step)};
    }
  }

  const RunContext& run_;
  const PhasePlan& phase_;
  Names phases_;
  std::string only_;
  std::optional<std::vector<ChangeToUndo>> todo_;  // once what was running has ended
  std::size_t next_ = 0;
  std::vector<ChangeToUndo> part_;  // those that are being undone
  std::optional<StepUndoer> step_undoer_;

  std::vector<const StepPlan*> steps_;  // of a part whose items are separate
  std::deque<std::string> waiting_;
  std::map<std::string, ItemUndoer> lanes_;
  std::set<std::string> with_news_;
  std::size_t at_a_time_ = 1;

  // By host: the later step that is not undone. One item's trouble keeps no other item down, but it does hold back the
  // steps that concern them all.
  Texts stuck_;
  Texts stuck_for_an_item_;
  Texts stuck_for_step_;  // both together
  std::set<std::string> stuck_items_;
  std::vector<const StepPlan*> not_undone_;
  std::vector<Obstacle> left_;
};

}  // namespace

std::unique_ptr<Program> rollback_program(const RunContext& run, const PhasePlan& phase, std::string item) {
  return std::make_unique<RollbackProgram>(run, phase, std::move(item));
}

}  // namespace migrate::engine
