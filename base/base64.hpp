#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace migrate {

std::string encode_base64(std::string_view bytes);                // on one line, with padding
std::optional<std::string> decode_base64(std::string_view text);  // only what that writes

}  // namespace migrate
