#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/edit_watch.hpp"
#include "orchestrator/app/progress.hpp"
#include "orchestrator/app/workspace.hpp"
#include "orchestrator/engine/run/engine.hpp"

namespace migrate::app {

// How a front end follows a run.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  virtual void on_admitted() {}                             // nothing blocked it, and it has more to do
  virtual void on_event(const engine::Event& /*event*/) {}  // once the event is on disk
  virtual void on_artifact(const std::string& /*path*/) {}
  virtual void on_turn() {}  // several times a second
  virtual void on_end() {}
};

struct RunResult {
  std::vector<Obstacle> outcome;
  std::optional<engine::GateDecision> gate;  // when the run came as far as judging it
  // What undos warned of. The state keeps no findings of an undo, so this is where they can be shown.
  std::vector<Obstacle> undo_warnings;
};

// Of the locks that an order needs where the migration's own is shared.
std::string lock_owner(const engine::Order& order);
void take_locks(Workspace& workspace, const engine::Order& order);  // throws a Failure when one is in use

// The shell around engines: commits their events, then sends their requests over the links that they share. The
// workspace must have the migration's lock, and after a `check` or an `exec` its state is a scratch one.
class Driver {
 public:
  struct Ended {
    std::string phase;
    RunResult result;
  };

  Driver(Workspace& workspace, EditWatch* edits);
  ~Driver();
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  // Takes the order's locks, and fills in its token, secrets and lane. Throws a Failure when it cannot.
  void start(engine::Order order, RunObserver& observer);
  void turn();       // waits for news, for a moment at most, and acts on it
  void interrupt();  // ends every run, and leaves its commands running

  bool idle() const { return runs_.empty(); }
  bool between_writes() const { return !log_.writing(); }
  bool was_signalled() const { return fleet_ && fleet_->interrupted(); }
  std::vector<Ended> take_ended() { return std::exchange(ended_, {}); }

 private:
  struct Run;

  void prepare(engine::Order& order);
  void advance(std::vector<remote::Notice> news);
  void note_author(Run& run);
  bool notice_edits();
  std::optional<Time> wake_at() const;
  void begin_writing();
  void commit_then_send();
  void follow_up(Run& run, const engine::Event& event);
  void retire(Run& run);
  void save_artifact(Run& run, const std::string& step, const engine::Attachment& artifact);
  bool stores_no_output() const { return lacks_a_secret_ && lane_ == engine::Lane::ad_hoc; }

  Workspace& workspace_;
  EventLog& log_;
  EditWatch* edits_;
  engine::Lane lane_ = engine::Lane::live;
  bool lacks_a_secret_ = false;
  ProgressFiles progress_;
  std::optional<remote::Fleet> fleet_;
  std::list<Run> runs_;
  std::deque<std::pair<engine::Seq, Run*>> authors_;  // of the uncommitted events, up to each place
  std::vector<remote::Request> requests_;
  std::vector<Ended> ended_;
  Time gathering_since_;
  Time last_logged_ = now();
};

// One run, until it has ended or a signal comes.
RunResult drive(Workspace& workspace, engine::Order order, RunObserver& observer);

// Whether the run stopped for an edit and for nothing that needs a person, so that it can go on by the new files.
bool stopped_only_for_an_edit(const std::vector<Obstacle>& outcome);

}  // namespace migrate::app
