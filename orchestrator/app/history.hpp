#pragma once

#include "orchestrator/app/event_log.hpp"
#include "orchestrator/app/signatures.hpp"
#include "orchestrator/report/assess.hpp"

namespace migrate::app {

// The events of one round.
struct RoundBounds {
  engine::Seq first = 0;
  engine::Seq last = 0;  // 0 for the present round
  std::string head;      // of an earlier one
};

// By its label, or by the start of its head. Throws a Failure when there is none.
RoundBounds find_round(const engine::State& state, const std::string& name);

// Gathers a history from a log's events, in their order, and checks each signature.
class HistoryReader {
 public:
  void note(const engine::State& before, const engine::Event& event);
  const report::History& history() const { return history_; }  // without its head

 private:
  report::History history_;
  SignatureCheck signatures_;
};

// Replays the log into `state` from its first event to the end of the round, ignoring any snapshot, and checks every
// signature on the way. So "signed" in a report means that the signature was verified.
report::History replay_history(const EventLog& log, engine::State& state, const RoundBounds& round = {});

}  // namespace migrate::app
