#pragma once

#include "orchestrator/app/event_log.hpp"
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

// Replays the log into `state` from its first event to the end of the round, ignoring any snapshot, and checks every
// signature on the way. So "signed" in a report means that the signature was verified.
report::History replay_history(const EventLog& log, engine::State& state, const RoundBounds& round = {});

}  // namespace migrate::app
