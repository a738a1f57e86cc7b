#pragma once

#include <string>
#include <string_view>

#include "base/lists.hpp"

// The marks that withheld.py leaves in place of secrets.
namespace migrate::steps {

inline constexpr const char* kWithheldPrefix = "@withheld:";

std::string withheld_mark(std::string_view name);
Names withheld_from(std::string_view text);  // the secrets' names, each once, in the order of the text

}  // namespace migrate::steps
