#pragma once

#include <exception>
#include <vector>

#include "orchestrator/engine/log/obstacles.hpp"

namespace migrate::app {

// What a front end tells of anything that a request may throw.
std::vector<Obstacle> obstacles_of(const std::exception& error);

}  // namespace migrate::app
