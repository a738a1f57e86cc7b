#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "orchestrator/engine/readiness/attempt_spec.hpp"
#include "orchestrator/engine/replay/recorder.hpp"

namespace migrate::engine {

struct RunSettings {
  std::string token;  // random, and new for each run
  std::size_t fanout = 64;
  Secrets secrets;
  Lane lane = Lane::live;
};

// What an attempt that was found open may still start.
enum class Leeway {
  anything,
  once_changed,  // nothing, until one of its changes turns out to have run
  nothing,
};

// Takes attempts through their rounds: connects, records each intent, asks for the launch, and records what came back.
class Attempts {
 public:
  struct Underway {
    std::string step;
    Names hosts;
  };

  Attempts(const Plan& plan, Journal& journal, const RunSettings& settings)
      : plan_(plan), journal_(journal), settings_(settings) {}

  void start(Work work, int tries);
  void adopt(Seq id, Leeway leeway);
  void stop(Seq id);  // ends its commands
  void stop_all();

  void hear(remote::Notice notice);
  void drive();  // acts on what was heard, and on the time

  std::size_t active() const { return active_.size(); }
  std::vector<Underway> underway() const;
  std::optional<Time> wake_at() const;
  std::vector<Underway> take_ended() { return std::exchange(ended_, {}); }
  std::vector<remote::Request> take_requests() { return std::exchange(requests_, {}); }

 private:
  // A command, or a wait when it has no host.
  struct Task {
    enum class Stage { queued, connecting, launched, serving, stopping, ended, out_of_reach };
    steps::Command command;
    Stage stage = Stage::queued;
    remote::Claim claim;
    steps::CommandResult result;

    bool in_flight() const { return stage != Stage::queued && stage != Stage::ended && stage != Stage::out_of_reach; }
  };

  struct Active {
    Seq id = 0;
    std::optional<Work> work;
    std::string trouble;  // why there is no work
    Leeway leeway = Leeway::anything;
    bool stopping = false;
    Time deadline;
    int round = 0;
    steps::Results results;  // of earlier rounds
    std::vector<Task> tasks;
  };

  using TaskRef = std::pair<Seq, std::size_t>;

  const OpenAttempt& open(const Active& active) const { return journal_.state().attempts.at(active.id); }
  Situation situation() const { return {plan_, journal_.state(), journal_.now()}; }
  void record(const Active& active, Record record);

  void restore_work(Active& active);
  void restore_round(Active& active);
  void load_forward(Work& work) const;
  steps::CommandResult result_of(const CommandEnded& ended) const;

  void drive(Active& active);
  bool drive_round(Active& active);
  void dispatch(Active& active, std::size_t index);
  void launch(Active& active, std::size_t index);
  void send(Active& active, std::size_t index, const CommandStarted& intent, remote::Launch::Mode mode);
  void end_task(Active& active, Task& task, remote::Finished finished);
  void end_unstarted(Active& active, Task& task, const std::string& reason);
  std::optional<steps::Done> begin_round(Active& active);
  void finish(Active& active, steps::Done done);
  void retire(const Active& active, Underway ended);

  void hear(const remote::Connected& connected);
  void hear(const remote::Unreachable& unreachable);
  void hear(const remote::Started& started);
  void hear(remote::Finished& finished);
  std::vector<TaskRef> take_waiting(const std::string& host);

  const Plan& plan_;
  Journal& journal_;
  const RunSettings& settings_;
  std::map<Seq, Active> active_;
  std::set<Seq> stirred_;
  std::map<std::string, remote::HostIdentity> identities_;
  std::map<std::string, std::vector<TaskRef>> waiting_for_link_;
  std::map<std::string, TaskRef> launched_;  // by host and slot
  std::multimap<Time, TaskRef> waits_;
  std::vector<Underway> ended_;
  std::vector<remote::Request> requests_;
};

}  // namespace migrate::engine
