#include "orchestrator/cli/terminal/layout.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace migrate::cli {
namespace {

constexpr std::size_t kNarrowestColumn = 14;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

}  // namespace

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

std::size_t bytes_within(std::string_view text, std::size_t width) {
  std::size_t end = 0;
  for (std::size_t seen = 0; end < text.size(); ++end) {
    if (starts_character(text[end]) && seen++ == width) break;
  }
  return end;
}

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  const std::string safe = printable(text);
  for (std::string_view line : split(safe, '\n')) {
    while (width_of(line) > width) {
      const std::size_t fits = bytes_within(line, width);
      const std::size_t space = line.rfind(' ', fits);
      const bool at_space = space != std::string_view::npos && space > fits / 3;
      lines.emplace_back(line.substr(0, at_space ? space : fits));
      line.remove_prefix(at_space ? space + 1 : fits);
    }
    lines.emplace_back(line);
  }
  return lines;
}

std::vector<std::size_t> column_widths(const std::vector<report::Row>& rows, std::size_t room) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      for (const auto& line : wrap(row[column].text, kUnlimited)) {
        widths[column] = std::max(widths[column], width_of(line));
      }
    }
  }
  while (!widths.empty() && std::accumulate(widths.begin(), widths.end(), kColumnGap * (widths.size() - 1)) > room) {
    std::size_t& widest = *std::ranges::max_element(widths);
    if (widest <= kNarrowestColumn) break;
    --widest;
  }
  return widths;
}

}  // namespace migrate::cli
