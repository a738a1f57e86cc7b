#pragma once

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// The part of State::apply() that concerns steps and their attempts.
void apply_to_steps(State& state, const Event& event);

}  // namespace migrate::engine
