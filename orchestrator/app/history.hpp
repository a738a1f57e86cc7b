#pragma once

#include "orchestrator/app/event_log.hpp"
#include "orchestrator/report/assess.hpp"

namespace migrate::app {

// Replays the log into `state` from its first event, ignoring any snapshot, and checks every signature on the way.
// So "signed" in a report means that the signature was verified.
report::History replay_history(const EventLog& log, engine::State& state);

}  // namespace migrate::app
