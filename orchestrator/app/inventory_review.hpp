#pragma once

#include <vector>

#include "orchestrator/engine/log/obstacles.hpp"
#include "orchestrator/engine/plan/plan.hpp"

namespace migrate::app {

// What an inventory that loads says in vain.
struct InventoryReview {
  std::vector<Obstacle> faults;  // settings with which a step cannot reach its hosts
  Names warnings;
};

InventoryReview review_inventory(const engine::Plan& plan);

}  // namespace migrate::app
