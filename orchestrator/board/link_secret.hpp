#pragma once

#include <string>

namespace migrate::board {

// A new one, or that in the file. A file that is not there is made, for its owner alone. Throws a Failure.
std::string link_secret(const std::string& file);

}  // namespace migrate::board
