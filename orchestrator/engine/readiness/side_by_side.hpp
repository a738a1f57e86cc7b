#pragma once

#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

// What keeps a phase from starting because another run is at work, or has left commands running.
namespace migrate::engine {

// A run that was killed no longer holds its locks, but its commands go on. `own` are the phases of this run.
std::vector<Obstacle> locks_in_use(const Situation& situation, const std::vector<const PhasePlan*>& own);

Obstacle work_under_way(std::string message);

}  // namespace migrate::engine
