#pragma once

#include <chrono>

#include "base/units.hpp"

namespace migrate::remote {

// Links measure time by a clock that nobody can set.
using Instant = std::chrono::steady_clock::time_point;

inline Instant current_instant() { return std::chrono::steady_clock::now(); }

inline std::string time_since(Instant start) {
  return format_duration(std::chrono::round<Duration>(current_instant() - start));
}

}  // namespace migrate::remote
