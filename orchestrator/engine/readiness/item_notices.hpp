#pragma once

#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

namespace migrate::engine {

// The items that the phase goes on without: those left behind, and those found after its list was fixed. None blocks.
std::vector<Obstacle> item_notices(const Situation& situation, const PhasePlan& phase);

}  // namespace migrate::engine
