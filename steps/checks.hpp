#pragma once

#include <string>
#include <vector>

#include "inventory/inventory.hpp"
#include "runbooks/load/load.hpp"

namespace migrate::steps {

// The parts of load_migration that need the catalog or the inventory. The inventory is null when it had errors.

// Selectors, kinds, parameters, and references to hosts, items and secrets. Completes each step from its kind.
void bind_steps(load::Draft& draft, const Inventory* inventory, Diagnostics& diagnostics);

// Every STEP.METRIC must be one that is measured in time, and in a unit that its bounds convert to.
void check_metrics(const load::Draft& draft, Diagnostics& diagnostics);

template <typename Named>
std::vector<std::string> names_of(const std::vector<Named>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Named& one : all) names.push_back(one.name);
  return names;
}

}  // namespace migrate::steps
