#pragma once

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// The part of State::apply() that concerns phases, their sign-off, owners and exclusions.
void apply_to_phases(State& state, const Event& event);

}  // namespace migrate::engine
