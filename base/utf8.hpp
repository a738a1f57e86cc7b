#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace migrate {

// The length of the valid UTF-8 character that `text` starts with, or 0.
std::size_t utf8_length(std::string_view text);

// Whether a valid character is one that a terminal would act on: C0, DEL or C1.
bool is_control(std::string_view character);

struct Transcoded {
  enum class Stop { end, nul, invalid_character, cut_short };
  std::string text;  // as far as it got
  Stop stop = Stop::end;
};

// From UTF-8, or UTF-16 of either byte order. UTF-16 without a byte order mark must start with an ASCII character.
Transcoded to_utf8(std::string_view bytes);

}  // namespace migrate
