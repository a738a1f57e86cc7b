#pragma once

#include <vector>

#include "base/source.hpp"
#include "inventory/inventory.hpp"

namespace migrate {

// ansible.cfg is not followed. Gives a note for each way to reach hosts that it sets and the inventory does not.
std::vector<Diagnostic> settings_only_in(const Source& ansible_config, const Inventory& inventory);

}  // namespace migrate
