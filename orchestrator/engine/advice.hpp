#pragma once

#include <string>

#include "inventory/node_set.hpp"
#include "runbooks/syntax/lists.hpp"
#include "runbooks/syntax/text.hpp"

namespace migrate::engine {

// Pieces of the commands that obstacles advise.
inline std::string run_again(const std::string& phase) { return "migrate run " + phase; }
inline std::string hosts_word(const Names& hosts) { return shell_quote(fold_nodes(hosts)); }

}  // namespace migrate::engine
