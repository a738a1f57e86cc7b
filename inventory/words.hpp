#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace migrate {

// A line's words as a shell splits them, up to an unquoted #. Gives nothing when a quote is left open.
std::optional<std::vector<std::string>> shell_words(std::string_view line);

}  // namespace migrate
