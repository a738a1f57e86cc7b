#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/run/program.hpp"
#include "orchestrator/engine/run/rollback_scope.hpp"

// Rule 8, for a rollback and for a failed item alike.
namespace migrate::engine {

// Undoes one step wherever its change is in place: for all its items, last first, or for one.
class StepUndoer {
 public:
  enum class Cure { again, retry, by_hand };

  // Why the change stays on a host.
  struct WhyLeft {
    Exit exit = Exit::failed;
    std::string message;
    Cure cure = Cure::again;

    auto operator<=>(const WhyLeft&) const = default;
  };

  // `only` is empty for all items. `stuck` gives, by host, the later step that is not undone there.
  StepUndoer(const RunContext& run, const StepPlan& step, std::string only, const Texts& stuck);

  void note_ended(const AttemptPlace& ended);
  Program::Outlook advance();  // `nothing_more` only once none of its attempts is running
  std::map<WhyLeft, Names> left() const;

 private:
  const StepRecord& record() const { return run_.recorder.state().step(step_.id()); }
  const HostProgress& progress(const std::string& host, const std::string& item) const {
    return run_.recorder.state().progress(record(), host, item);
  }
  std::vector<Item> items_last_first() const;
  bool may_undo(const HostProgress& progress) const;
  bool blocks_earlier_items(const HostProgress& progress) const;
  void undo_next_item(Names hosts);
  std::vector<WhyLeft> why_left(const std::string& host) const;

  const RunContext& run_;
  const StepPlan& step_;
  std::string only_;
  const Texts& stuck_;
  References references_;
  std::vector<Item> items_;
  std::map<std::string, std::size_t> reached_;  // by host: its place among those
  std::deque<Names> ready_;
  std::size_t at_once_ = 1;
  std::size_t running_ = 0;
  Texts troubles_;  // by host: why the undo cannot be prepared
};

// Undoes one item in several steps, last first. An item is one thing, so it stops at a step that stays on any host.
class ItemUndoer {
 public:
  ItemUndoer(const RunContext& run, std::vector<const StepPlan*> steps, std::string item, const Texts& stuck);

  void note_ended(const AttemptPlace& ended) { undoer_->note_ended(ended); }
  Program::Outlook advance();

  // Once it has ended: the step that it stopped at, or null.
  const StepPlan* stopped_at() const { return steps_.empty() ? nullptr : steps_.back(); }
  std::map<StepUndoer::WhyLeft, Names> left() const { return undoer_->left(); }

 private:
  const RunContext& run_;
  std::vector<const StepPlan*> steps_;  // that are still to be undone
  std::string item_;
  const Texts& stuck_;
  std::optional<StepUndoer> undoer_;
};

}  // namespace migrate::engine
