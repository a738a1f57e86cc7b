#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "orchestrator/engine/readiness/start_check.hpp"
#include "orchestrator/engine/run/program.hpp"

namespace migrate::engine {

// Takes one step through its batches, starting what may start and nothing else.
class StepRunner {
 public:
  StepRunner(const RunContext& run, const StepPlan& step);

  void note_ended(const AttemptPlace& ended);
  Program::Outlook advance();  // `nothing_more` only once none of its attempts is running
  std::optional<Time> wake_at() const;

 private:
  // Hosts that go through the step's items together: one host, or a whole batch for a kind that sees them all.
  struct Track {
    Names hosts;
    std::size_t busy = 0;       // its attempts that are running
    bool begun = false;         // in this run
    Names in_play;              // those of its hosts that may take further items
    std::size_t item = 0;       // the one that it has reached
    bool started_item = false;  // what is running is this run's attempt at that
  };

  // What came of a track's turn.
  enum class Turn {
    started,       // an attempt at its next item
    finished,      // it has no item left that may start
    halted,        // too many hosts have failed for it to begin
    delayed,       // its retry is not due yet
    waits_in_line  // attempts that an earlier run left elsewhere must end first
  };

  bool may_run(const HostProgress& progress) const;
  bool has_failed(const std::string& host, const Item& item) const;
  bool has_failed(const std::string& host) const;
  bool too_many_failures() const;
  void open_batch();
  Turn take_turn(std::size_t track);
  std::optional<Turn> reason_to_hold_back(std::size_t track, const HostProgress& next);
  Names hosts_to_measure_together(Names hosts, const Item& item) const;
  bool start_attempt(Names hosts, const Item& item);
  Names skip_or_clear(const Names& hosts, const Item& item);
  int tries_for(const Names& hosts, const Item& item) const;
  void judge_sameness();

  const RunContext& run_;
  const StepPlan& step_;
  StepView view_;
  References references_;
  StartCheck check_;
  std::size_t batches_opened_ = 0;
  std::size_t hosts_opened_ = 0;
  std::vector<Track> tracks_;                    // of the present batch
  std::map<std::string, std::size_t> track_of_;  // by host
  std::deque<std::size_t> ready_;                // tracks that wait for a turn
  std::multimap<Time, std::size_t> delayed_;     // tracks that wait for a retry
  std::size_t busy_ = 0;                         // attempts that are running
  std::set<std::string> failed_;                 // hosts
  bool blocked_ = false;                         // something could not start, so no further batch opens
};

// The number of hosts in batch `index`, counting from 0.
std::size_t batch_size(const Step& step, std::size_t index, std::size_t hosts);

}  // namespace migrate::engine
