#pragma once

#include <optional>
#include <string>

#include "inventory/inventory.hpp"
#include "runbooks/model/runbook.hpp"

namespace migrate {

// A runbook whose selectors, kinds, parameters and metrics have all been checked against its inventory.
struct Migration {
  Runbook runbook;
  Inventory inventory;
};

// Reads FOLDER/migration.yaml and every file that it names. Gives nothing when there is any error.
std::optional<Migration> load_migration(const std::string& folder, Diagnostics& diagnostics);

}  // namespace migrate
