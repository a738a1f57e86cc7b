#pragma once

#include <string>
#include <string_view>

#include "base/units.hpp"

namespace migrate::app {

// What commands ask of the controller's operating system. A file that cannot be read or written is a Failure.

Time now();
void pause_for(Duration duration);
std::string os_login();  // of the real user id, never $USER

// "-" is standard input. A file over the limit, a whole number of MiB, is refused before it is read.
std::string read_file(const std::string& path, std::size_t most_bytes = std::size_t{1} << 20);
// Whole or not at all: a reader never sees half of it.
void write_file(const std::string& path, std::string_view bytes);

}  // namespace migrate::app
