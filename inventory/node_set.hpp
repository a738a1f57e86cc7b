#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runbooks/syntax/result.hpp"

namespace migrate {

// gpu01, gpu02, gpu04, login -> "gpu[01-02,04],login". The result expands to the same names.
std::string fold_nodes(const std::vector<std::string>& names);
Result<std::vector<std::string>> expand_nodes(std::string_view node_set);

}  // namespace migrate
