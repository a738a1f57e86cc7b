#pragma once

#include "inventory/builder.hpp"

namespace migrate {

// A sheet of hosts, as CSV.
void read_csv_inventory(const Source& source, InventoryBuilder& builder);

}  // namespace migrate
