#pragma once

#include <string>
#include <string_view>

namespace migrate {

std::string sha256(std::string_view bytes);  // in lower-case hex

}  // namespace migrate
