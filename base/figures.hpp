#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/units.hpp"

// Amounts that a host reports, or that are worked out from those. Any number may come, even one that no integer holds.
namespace migrate {

inline constexpr double kLargestFigure = 1e18;

inline std::string format_byte_figure(double bytes) {
  return format_bytes(static_cast<std::uint64_t>(bytes > 0 ? std::min(bytes, kLargestFigure) : 0));
}

}  // namespace migrate
