#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/source.hpp"
#include "inventory/inventory.hpp"

namespace migrate {

// Reads an inventory file, or a folder of them, with the group_vars and host_vars beside it.
// Gives nothing when there is any error. `notes` gets what was passed over, such as rows that are no hosts.
std::optional<Inventory> load_inventory(const std::string& path, const Place& named_at, Diagnostics& diagnostics,
                                        std::vector<Diagnostic>* notes = nullptr);

// The same for text in hand, whose path only tells its format.
std::optional<Inventory> parse_inventory(const Source& source, Diagnostics& diagnostics);

}  // namespace migrate
