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

inline bool is_same_flag(std::string_view one, std::string_view other) {
  return parse_flag(one) && parse_flag(one) == parse_flag(other);
}

}  // namespace migrate
