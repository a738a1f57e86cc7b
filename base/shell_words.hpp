#pragma once

#include <optional>
#include <string_view>

#include "base/lists.hpp"

namespace migrate {

enum class Hash { starts_comment, is_text };

// The words of a line, with quotes and backslashes read as a shell reads them. Nothing when a quote is left open.
std::optional<Names> shell_words(std::string_view line, Hash hash);

}  // namespace migrate
