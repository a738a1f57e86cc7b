#pragma once

#include "inventory/builder.hpp"

namespace migrate {

// Ansible's INI form.
void read_ini_inventory(const Source& source, InventoryBuilder& builder);

}  // namespace migrate
