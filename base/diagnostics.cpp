#include "base/diagnostics.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/utf8.hpp"

namespace migrate {
namespace {

constexpr std::size_t kMaxErrors = 200;
constexpr std::size_t kContext = 80;  // bytes shown on each side of the column

// The line and, under it, a caret. Columns count bytes.
std::string excerpt(const Place& place) {
  const std::vector<std::string_view> lines = split_lines(place.file->text);
  if (place.line < 1 || static_cast<std::size_t>(place.line) > lines.size()) return {};
  const std::string_view line = lines[static_cast<std::size_t>(place.line) - 1];
  const std::size_t column = std::min(static_cast<std::size_t>(std::max(place.column, 1)) - 1, line.size());
  std::size_t first = column > kContext ? column - kContext : 0;
  std::size_t last = std::min(line.size(), first + 2 * kContext);
  while (first < column && !utf8_length(line.substr(first))) ++first;
  while (last < line.size() && !utf8_length(line.substr(last))) ++last;
  const std::string before = (first ? "..." : "") + printable(line.substr(first, column - first));
  std::string shown = fmt::format("{:5} | {}{}{}\n", place.line, before, printable(line.substr(column, last - column)),
                                  last < line.size() ? "..." : "");
  if (place.column == 0) return shown;
  shown += "      | ";
  for (const char byte : before) {
    if ((byte & 0xc0) != 0x80) shown += byte == '\t' ? '\t' : ' ';
  }
  return shown + "^\n";
}

}  // namespace

void Diagnostics::error(Place place, std::string message, std::string hint) {
  if (errors_.size() > kMaxErrors) return;
  // An alias or a variable brings the same text past the same check many times.
  const bool repeated = std::any_of(errors_.begin(), errors_.end(), [&](const Diagnostic& known) {
    return known.place.file == place.file && known.place.line == place.line && known.place.column == place.column &&
           known.message == message;
  });
  if (repeated) return;
  if (errors_.size() == kMaxErrors) {
    errors_.push_back({{}, fmt::format("more than {} errors; the rest are not shown", kMaxErrors), {}});
  } else {
    hint.erase(0, hint.find_first_not_of(' '));  // did_you_mean starts with a space
    errors_.push_back({std::move(place), std::move(message), std::move(hint)});
  }
}

std::string render(const Diagnostic& diagnostic) {
  const Place& place = diagnostic.place;
  std::string text;
  if (place.file) {
    text = printable(place.file->path) + ":";
    if (place.line) text += fmt::format("{}:", place.line);
    if (place.line && place.column) text += fmt::format("{}:", place.column);
    text += ' ';
  }
  text += "error: " + printable(diagnostic.message) + "\n";
  if (place.file) text += excerpt(place);
  if (!diagnostic.hint.empty()) text += "  hint: " + printable(diagnostic.hint) + "\n";
  return text;
}

}  // namespace migrate
