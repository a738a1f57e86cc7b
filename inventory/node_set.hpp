#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate {

// The most names that a node set or an inventory may hold.
inline constexpr std::size_t kMaxHosts = 100'000;

// gpu01, gpu02, gpu04, login -> "gpu[01-02,04],login". The result expands to the same names.
std::string fold_nodes(const std::vector<std::string>& names);
Result<std::vector<std::string>> expand_nodes(std::string_view node_set);

// The trimmed, non-empty parts between separators; those inside [...] do not count.
std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separators);

}  // namespace migrate
