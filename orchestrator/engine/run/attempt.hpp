#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/readiness/attempt_spec.hpp"
#include "orchestrator/engine/replay/recorder.hpp"
#include "orchestrator/engine/run/dispatcher.hpp"

namespace migrate::engine {

struct RunSettings {
  std::string token;  // random, and new for each run
  std::size_t fanout = 64;
  Secrets secrets;
  Lane lane = Lane::live;
};

// Which new commands an attempt may start. Those that are running are always attached to.
enum class MayStart {
  anything,
  // Its permission has lapsed. But half a change is worse than a whole one, so it goes on if a change has run.
  only_to_finish_a_change,
  nothing,
};

// Where an attempt runs, or ran.
struct AttemptPlace {
  Seq id = 0;
  std::string step;
  Names hosts;
  std::string item;
};

// Takes one attempt through its rounds: asks the kind, connects, records each intent, requests the launch, and
// records what came back.
class Attempt {
 public:
  struct Shared {
    const Plan& plan;
    Recorder& recorder;
    const RunSettings& settings;
    Dispatcher& dispatcher;
  };

  Attempt(const Shared& shared, AttemptSpec spec, int tries);  // a new one
  Attempt(const Shared& shared, Seq id, MayStart may_start);   // one that an earlier run left open

  Seq id() const { return id_; }
  AttemptPlace place() const { return {id_, in_log().step, in_log().start.hosts, in_log().start.item}; }

  // News for one of its tasks. drive() acts on it.
  void on_link(std::size_t task);
  void on_unreachable(std::size_t task, const std::string& reason);
  void on_started(std::size_t task);
  void on_finished(std::size_t task, remote::Finished finished);
  void on_timer(std::size_t task);
  void stop();      // ends its commands
  void withhold();  // its permission has lapsed

  // Does all that can be done now. Gives its place once this run is done with it: it has ended, or lost contact.
  std::optional<AttemptPlace> drive();

 private:
  // A command, or a wait when it has no host.
  struct Task {
    enum class Stage { queued, connecting, launched, serving, stopping, ended, out_of_reach };
    steps::Command command;
    Stage stage = Stage::queued;
    remote::Claim claim;
    steps::CommandResult result;

    bool is_wait() const { return command.host.empty(); }
    bool is_queued() const { return stage == Stage::queued; }
    bool in_flight() const { return stage != Stage::queued && stage != Stage::ended && stage != Stage::out_of_reach; }
    bool is_busy_client() const { return in_flight() && !command.service; }
    bool is_starting_service() const {
      return command.service && (stage == Stage::connecting || stage == Stage::launched);
    }
  };

  const OpenAttempt& in_log() const { return shared_.recorder.state().attempts.at(id_); }
  Time now() const { return shared_.recorder.now(); }
  Situation situation() const { return {shared_.plan, shared_.recorder.state(), now()}; }
  bool is_unedited() const { return spec_ && spec_->step->digest == in_log().start.definition; }
  bool soaks() const { return spec_ && spec_->step->soaks(); }
  void record(Payload payload);

  void restore_spec();
  void restore_round();
  void load_results_to_undo(AttemptSpec& spec) const;
  steps::CommandResult result_of(const CommandEnded& ended) const;

  std::optional<steps::Done> begin_round();
  void advance_round();
  bool round_is_over() const;
  void go_on_without_a_lost_minority();
  std::optional<steps::Done> end_round();
  AttemptPlace finish(steps::Done done);

  void hold_back_unsent();
  void start_services();
  void start_clients();
  void stop_what_is_due();

  void dispatch(std::size_t index);
  std::optional<std::string> why_not_there(const steps::Command& command, const remote::HostIdentity& identity) const;
  void launch(std::size_t index, const remote::HostIdentity& identity);
  void send(std::size_t index, const CommandStarted& intent, remote::Launch::Mode mode);
  void end_task(Task& task, remote::Finished finished);
  void end_unstarted(std::size_t index, const std::string& reason);

  const Shared& shared_;
  Seq id_ = 0;
  std::optional<AttemptSpec> spec_;  // nothing when an edit has left no way to go on with it
  std::string why_no_spec_;
  MayStart may_start_ = MayStart::anything;
  bool stopping_ = false;
  Time deadline_;
  int round_ = 0;
  steps::Results results_;   // of earlier rounds
  std::vector<Task> tasks_;  // of this one
};

}  // namespace migrate::engine
