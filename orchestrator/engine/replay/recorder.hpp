#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// The engine's only way to alter the state. Each new event is applied at once, and waits here until it is committed.
class Recorder {
 public:
  using ReadEvidence = std::function<std::string(const std::string& hash)>;

  struct Uncommitted {
    std::vector<Event> events;
    std::map<std::string, std::string> evidence;  // by hash
  };

  Recorder(State& state, std::string actor, ReadEvidence read_stored, Lane lane = Lane::live)
      : state_(state), actor_(std::move(actor)), read_stored_(std::move(read_stored)), lane_(lane) {}

  const State& state() const { return state_; }
  Time now() const { return now_; }
  void set_time(Time now) { now_ = now; }

  Seq record(EventDraft draft);
  std::string keep_evidence(std::string bytes);  // gives the hash that names them; empty for no bytes
  std::string evidence(const std::string& hash) const;
  bool all_taken() const { return uncommitted_.events.empty(); }
  Uncommitted take() { return std::exchange(uncommitted_, {}); }

 private:
  State& state_;
  std::string actor_;
  ReadEvidence read_stored_;
  Lane lane_;
  Time now_;
  Uncommitted uncommitted_;
};

}  // namespace migrate::engine
