#pragma once

#include "inventory/inventory.hpp"
#include "runbooks/load/load.hpp"

namespace migrate::steps {

// Checks selectors, kinds, parameters, and references to hosts, items and secrets, and completes each step from its
// kind. The inventory is null when it had errors.
void bind_steps(load::Draft& draft, const Inventory* inventory, Diagnostics& diagnostics);

}  // namespace migrate::steps
