#include "orchestrator/engine/log/obstacles.hpp"

#include <utility>

#include "base/assert.hpp"

namespace migrate {

Exit gravest(const std::vector<Obstacle>& obstacles) {
  for (const Exit exit :
       {Exit::state, Exit::usage, Exit::interrupted, Exit::unknown, Exit::failed, Exit::blocked, Exit::waiting}) {
    for (const Obstacle& obstacle : obstacles) {
      if (obstacle.exit == exit) return exit;
    }
  }
  return Exit::ok;
}

Failure::Failure(std::vector<Obstacle> obstacles) : obstacles_(std::move(obstacles)) {
  MIGRATE_ASSERT(!obstacles_.empty());
}

Failure::Failure(Exit exit, std::string message, Advice next) {
  obstacles_.push_back({exit, std::move(message), {std::move(next)}});
}

Failure::Failure(const Failure&) = default;
Failure::~Failure() = default;

}  // namespace migrate
