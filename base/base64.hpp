#pragma once

#include <string>
#include <string_view>

namespace migrate {

std::string encode_base64(std::string_view bytes);  // on one line, with padding

}  // namespace migrate
