#pragma once

#include "inventory/builder.hpp"

namespace migrate {

// A sheet of hosts, as CSV.
void read_asset_list(const Source& source, InventoryBuilder& builder);

}  // namespace migrate
