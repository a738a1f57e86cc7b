#pragma once

#include <map>
#include <set>
#include <tuple>

#include "tests/simulation/team/site.hpp"

namespace migrate::simulation::team {

// The checkers. They include nothing of the engine, and judge from the script, from what the hosts really ran, and
// from what people were told had been accepted. Each function throws a Violation when it objects.
class Referee {
 public:
  // Why a command is sent.
  struct Errand {
    std::string phase;
    bool rolls_back = false;
    std::string item;  // of a rollback
  };

  explicit Referee(const Script& script) : script_(script) {}

  void on_start(Execution& execution, const Errand& errand);

  // What the engine announces.
  void on_run(const std::string& phase, bool retry_failed);
  void on_list(const std::string& finder, const Names& items);
  void on_item_failed(const std::string& group, const std::string& item);
  void on_left(const std::string& group, const std::string& item, bool by_rule);
  void on_retried(const std::string& group, const std::string& item);
  void on_passed(const std::string& phase);
  void on_reopened(const std::string& phase) { passed_.erase(phase); }
  void on_rolled_back(const std::string& phase, const std::string& item, const Names& still_passed);

  // What people ask.
  void on_rollback(const std::string& phase, const std::string& item, bool retry_failed);
  void on_resolve(const std::string& step, const Names& hosts, const std::string& item, bool as_ok, bool as_failed);
  void on_redo(const std::string& step, const Names& hosts, const std::string& item);
  void on_restart(const std::string& phase, const std::string& group, const std::string& item);
  void on_exclusion(const Names& hosts, bool excluded);
  void on_repeat();

 private:
  // One step on one host, for one item.
  struct Cell {
    const Execution* last = nullptr;       // forward
    const Execution* last_undo = nullptr;  // since that
    bool vouched = false;                  // resolved as ok
    bool resolved = false;                 // in any way
    bool void_result = false;
    bool rolled_back = false;  // though its undo may end later
    bool may_repeat = false;
    bool may_undo_again = false;
    int tries = 0;

    bool is_undone() const { return last_undo != nullptr && !last_undo->alive && last_undo->succeeded; }
    bool is_done() const {
      return vouched || (last != nullptr && !last->alive && last->succeeded && !void_result && last_undo == nullptr);
    }
    bool is_in_place() const { return last != nullptr && !is_undone() && !resolved; }
  };
  using Key = std::tuple<std::string, std::string, std::string>;  // step, item and host

  template <typename Matches, typename Visit>
  void for_cells(Matches matches, Visit visit);
  void for_item(const Part& part, const std::string& item,
                const std::function<void(const Step&, const std::string& host, Cell&)>& visit);
  bool is_left(const Phase& phase, const Part& part, const std::string& item) const;
  Names items_of(const Phase& phase, const Part& part) const;
  void require_done(const char* checker, const Place& place, const std::string& item, const std::string& why);
  std::vector<const Execution*> alive() const;

  void check_at_most_once(const Execution& execution, Cell& cell);
  void check_locks(const Execution& execution) const;
  void check_parallel(const Execution& execution) const;
  void check_order(const Execution& execution);
  void check_nothing_rests_on(const Place& group, const std::string& item);
  void check_undo(const Execution& execution, const Errand& errand);

  const Script& script_;
  std::vector<const Execution*> executions_;
  std::set<const Execution*> written_off_;  // their hosts were excluded
  std::map<Key, Cell> cells_;
  std::set<std::string> passed_;
  std::set<std::string> begun_;
  std::set<std::string> excluded_;
  std::set<std::string> ever_excluded_;
  std::map<std::string, Names> lists_;                         // by finder
  std::set<std::string> pinned_;                               // finders
  std::map<std::pair<std::string, std::string>, bool> left_;   // by part and item: whether by rule
  std::set<std::pair<std::string, std::string>> failed_;       // groups and items
  std::set<std::pair<std::string, std::string>> rolled_back_;  // phases and items
  std::set<std::string> retrying_;                             // phases whose run has --retry-failed
};

}  // namespace migrate::simulation::team
