#pragma once

#include <string_view>

namespace migrate {

// Whether a name is a placeholder, such as TBD, ?, n/a or none, rather than a person, a layer or a figure.
bool is_nobody(std::string_view name);

}  // namespace migrate
