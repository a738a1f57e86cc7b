#pragma once

#include <string>
#include <string_view>

#include "base/lists.hpp"

// The forms in which programs print a text that they were given. Each list may have repeats.
namespace migrate {

// As `set -x` quotes it, and as the common libraries escape it for JSON and for URLs.
Names escaped_forms(std::string_view text);

// What stays the same in its base64, plain or URL-safe, wherever it stands in a longer text such as USER:PASSWORD.
Names base64_forms(std::string_view text);

// The lines into which `base64` and `openssl` break its encoding.
Names base64_lines(std::string_view text);

}  // namespace migrate
