#pragma once

#include "inventory/builder.hpp"

namespace migrate {

// Ansible's YAML form, and the JSON of `ansible-inventory --list`.
void read_tree_inventory(const Source& source, InventoryBuilder& builder);

}  // namespace migrate
