#pragma once

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// The half of State::apply() that concerns phases, runs, owners and exclusions.
void apply_to_phases(State& state, const Event& event);

}  // namespace migrate::engine
