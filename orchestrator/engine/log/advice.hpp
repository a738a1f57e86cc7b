#pragma once

#include <string>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"

namespace migrate::engine {

// Pieces of the commands that obstacles advise.
inline std::string run_again(const std::string& phase) { return "migrate run " + phase; }
inline std::string hosts_word(const Names& hosts) { return shell_quote(fold_nodes(hosts)); }

}  // namespace migrate::engine
