#pragma once

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// What an event means for the runs that are open, the requests to abort them, and the rounds.
void apply_to_runs(State& state, const Event& event);

}  // namespace migrate::engine
