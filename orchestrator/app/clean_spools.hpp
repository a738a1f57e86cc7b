#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/workspace.hpp"

namespace migrate::app {

struct Cleaning {
  Names cleaned;
  int claims_removed = 0;
  std::vector<Obstacle> failures;
};

// Removes this migration's claims and output from the hosts. It is refused until the migration is over.
Cleaning clean_spools(Workspace& workspace, const std::optional<std::string>& selector);

}  // namespace migrate::app
