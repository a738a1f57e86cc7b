#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace migrate {

// true, false, yes or no, in any letter case.
inline std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "true" || word == "yes") return true;
  if (word == "false" || word == "no") return false;
  return std::nullopt;
}

}  // namespace migrate
