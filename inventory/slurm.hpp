#pragma once

#include "inventory/builder.hpp"

namespace migrate {

// A slurm.conf.
void read_slurm_inventory(const Source& source, InventoryBuilder& builder);

}  // namespace migrate
