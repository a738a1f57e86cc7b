#pragma once

#include <string>

#include "runbooks/load/surroundings.hpp"

namespace migrate::load {

void read_phases(const Record& top, const Declared& layers, const std::string& main_file, Draft& draft);

}  // namespace migrate::load
