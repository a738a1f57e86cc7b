#pragma once

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// Asserts all that must be true between the parts of a live state. It visits every host of every step, so the
// simulation and the transcript tests call it after each event, and a real run does not.
void check_invariants(const State& state);

}  // namespace migrate::engine
