#pragma once

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// Rule 10: takes results and decisions along when an event gives a phase, a step, an item or a host another name.
void apply_moves(State& state, const Event& event);

}  // namespace migrate::engine
