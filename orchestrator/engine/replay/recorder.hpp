#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// The engine's only way to alter the state: each record is applied at once, and kept until its owner has stored it.
class Journal {
 public:
  using ReadEvidence = std::function<std::string(const std::string& hash)>;

  struct Unwritten {
    std::vector<Entry> entries;
    std::map<std::string, std::string> evidence;  // by hash
  };

  Journal(State& state, std::string actor, ReadEvidence read_stored, Lane lane = Lane::live)
      : state_(state), actor_(std::move(actor)), read_stored_(std::move(read_stored)), lane_(lane) {}

  const State& state() const { return state_; }
  Time now() const { return now_; }
  void set_time(Time now) { now_ = now; }

  Seq record(Draft draft);
  std::string keep(std::string bytes);  // gives the hash that names them; empty for no bytes
  std::string evidence(const std::string& hash) const;
  Unwritten take() { return std::exchange(unwritten_, {}); }

 private:
  State& state_;
  std::string actor_;
  ReadEvidence read_stored_;
  Lane lane_;
  Time now_;
  Unwritten unwritten_;
};

}  // namespace migrate::engine
