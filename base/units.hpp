#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace migrate {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

inline double seconds_in(Duration duration) { return std::chrono::duration<double>(duration).count(); }

Result<Duration> parse_duration(std::string_view text);    // 90s, 1h30m, 2 weeks
Result<std::uint64_t> parse_bytes(std::string_view text);  // 8G and 8 GiB are 2^33; 8 GB is 8e9
Result<Time> parse_time(std::string_view text);            // ISO 8601
std::string format_duration(Duration duration);            // 1h30m, 4.2s
std::string format_bytes(std::uint64_t bytes);             // 8 GiB
std::string format_time(Time time);                        // 2026-03-01T02:00:00Z

// A number as people write it: 300, "300 GB/s", "5 %", "90s".
struct Quantity {
  double number = 0;
  std::string unit;  // empty when none was written
};
Result<Quantity> parse_quantity(std::string_view text);

// The quantity's number in `unit`. A bare number is taken as it is. 400 Gb/s is 50 GB/s; units of another
// dimension are an error, as is a written unit where `unit` is empty.
Result<double> convert(const Quantity& quantity, std::string_view unit);

}  // namespace migrate
