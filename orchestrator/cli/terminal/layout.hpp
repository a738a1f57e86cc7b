#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "orchestrator/report/table.hpp"

namespace migrate::cli {

inline constexpr std::size_t kUnlimited = 100000;
inline constexpr std::size_t kColumnGap = 2;

std::size_t width_of(std::string_view text);
// The bytes that make up the first `width` characters.
std::size_t bytes_within(std::string_view text, std::size_t width);
// Printable lines of at most `width` characters, broken at spaces where there are any.
std::vector<std::string> wrap(std::string_view text, std::size_t width);
// The widest columns give way until the rows fit in `room`.
std::vector<std::size_t> column_widths(const std::vector<report::Row>& rows, std::size_t room);

}  // namespace migrate::cli
