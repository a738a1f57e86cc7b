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

// What a step needs to ask before each start. A group keeps one for all its items.
struct StepInputs {
  StepInputs(const RunContext& run, const StepPlan& step)
      : references(run.situation(), run.settings.secrets), check(run.situation(), step, references) {}
  StepInputs(const StepInputs&) = delete;
  StepInputs& operator=(const StepInputs&) = delete;

  References references;
  StartCheck check;
};

// Takes one step through its batches, starting what may start and nothing else: for all its items, or in a group for
// one.
class StepRunner {
 public:
  // `under_way` are the attempts, at any step, that must end before it starts any beside them.
  StepRunner(const RunContext& run, StepView view, StepInputs& inputs, const std::vector<AttemptPlace>& under_way);

  void note_ended(const AttemptPlace& ended);
  Program::Outlook advance();  // `nothing_more` only once none of its attempts is running
  std::optional<Time> wake_at() const;

  // What kept something from starting, if anything did.
  const std::optional<Obstacle>& refusal() const { return refusal_; }

 private:
  // Hosts that go through the step's items together: one host, or a whole batch for a kind that sees them all.
  struct Track {
    Names hosts;
    Names in_play;                  // those of its hosts that may take further items
    bool begun = false;             // in this run
    bool in_line = false;           // it is among `ready_`
    std::size_t next_item = 0;      // the first that it has not come to
    std::deque<std::size_t> again;  // earlier ones, whose attempts have ended or whose retries are due
    std::size_t delayed = 0;
    // By the item of each attempt that is running: its place in the list, unless the track has yet to come to it.
    std::multimap<std::string, std::optional<std::size_t>> running;
  };

  // What came of looking at one of a track's items.
  enum class Turn {
    passed,        // it is running, or has to wait for its retry, or nothing is left to do for it
    halted,        // too many hosts have failed for the track to begin
    waits_in_line  // attempts that an earlier run left elsewhere must end first
  };

  bool may_run(const std::string& host, const Item& item) const;
  bool has_failed(const std::string& host, const Item& item) const;
  bool has_failed(const std::string& host) const;
  bool too_many_failures() const;
  void open_batch();
  void line_up(std::size_t track);
  bool fill(std::size_t track);
  Turn take_turn(std::size_t track, std::size_t index);
  void add_running(Track& track, const std::string& item, std::optional<std::size_t> index);
  Names hosts_to_measure_together(Names hosts, const Item& item) const;
  bool start_attempt(Names hosts, const Item& item);
  Names skip_or_clear(const Names& hosts, const Item& item);
  int tries_for(const Names& hosts, const Item& item) const;
  void judge_sameness();

  const RunContext& run_;
  StepView view_;
  const StepPlan& step_;
  StepInputs& inputs_;
  std::map<Seq, AttemptPlace> elsewhere_;  // running, and in no track
  std::size_t batches_opened_ = 0;
  std::size_t hosts_opened_ = 0;
  std::vector<Track> tracks_;                                         // of the present batch
  std::map<std::string, std::size_t> track_of_;                       // by host
  std::deque<std::size_t> ready_;                                     // tracks that wait for a turn
  std::multimap<Time, std::pair<std::size_t, std::size_t>> delayed_;  // tracks and items that wait for a retry
  std::size_t busy_ = 0;                                              // tracks with an attempt running
  std::set<std::string> failed_;                                      // hosts
  bool blocked_ = false;  // something could not start, so no further batch opens
  std::optional<Obstacle> refusal_;
};

}  // namespace migrate::engine
