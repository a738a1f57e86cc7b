#pragma once

#include "orchestrator/engine/replay/state.hpp"

namespace migrate::engine {

// The two halves of State::apply(). Neither reads what the other makes of the same entry.
void apply_to_phases(State& state, const Entry& entry);  // and to runs, owners and exclusions
void apply_to_steps(State& state, const Entry& entry);   // and to their attempts

}  // namespace migrate::engine
