#pragma once

#include <cstddef>
#include <string_view>

namespace migrate {

// The length of the valid UTF-8 character that `text` starts with, or 0.
std::size_t utf8_length(std::string_view text);

// Whether a valid character is one that a terminal would act on: C0, DEL or C1.
bool is_control(std::string_view character);

}  // namespace migrate
