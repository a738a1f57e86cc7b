#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "orchestrator/engine/run/item_lane.hpp"

namespace migrate::engine {

// Takes a group's items through their batches, as many at a time as `parallel` allows.
class GroupRunner {
 public:
  GroupRunner(const RunContext& run, std::vector<const StepPlan*> steps, bool only_looks);

  void note_ended(const AttemptPlace& ended);
  Program::Outlook advance();  // `nothing_more` only once none of its lanes has more to do
  std::optional<Time> wake_at() const;

 private:
  const StepPlan& member() const { return *group_.steps.front(); }
  const Group& group() const { return *member().step.group; }
  bool is_under_way(const Item& item) const;
  bool is_new(const Item& item) const;
  bool too_many_failures() const;
  std::size_t left_by_rule() const;
  void open_batch();
  void fill();
  void open_lane(const Item& item);
  void advance_lane(const std::string& item);
  void leave_failures_behind();

  const RunContext& run_;
  GroupSteps group_;
  StepView view_;
  std::size_t listed_ = 0;   // its items, with those that are left behind
  std::set<Seq> elsewhere_;  // attempts that an earlier run left, and that no lane has taken up
  std::size_t batches_opened_ = 0;
  std::size_t items_opened_ = 0;
  std::deque<const Item*> waiting_;  // of the present batch
  std::map<std::string, ItemLane> lanes_;
  std::set<std::string> with_news_;
  std::set<std::pair<Time, std::string>> timers_;
  std::set<std::string> in_doubt_;  // each keeps its place among `parallel`
  std::set<std::string> failed_;
  bool held_ = false;  // no further item begins
};

}  // namespace migrate::engine
