#pragma once

#include <string>
#include <string_view>

#include "base/value.hpp"

namespace migrate {

// One line of valid JSON, whatever bytes the texts hold. Control characters are escaped.
std::string to_json(const Value& value);
Result<Value> parse_json(std::string_view text);

}  // namespace migrate
