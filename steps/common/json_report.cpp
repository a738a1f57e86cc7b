#include "steps/common/json_report.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace migrate::steps {
namespace {

// The length of the object that `text` starts with; nothing when it is never closed.
std::optional<std::size_t> object_length(std::string_view text) {
  std::size_t depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '"') quoted = !quoted;
    if (quoted && character == '\\') ++at;
    if (!quoted && character == '{') ++depth;
    if (!quoted && character == '}' && --depth == 0) return at + 1;
  }
  return std::nullopt;
}

}  // namespace

Result<Value> last_json_report(std::string_view output, std::string_view tool) {
  std::string_view last;
  for (auto rest = trim(output); !rest.empty(); rest = trim(rest)) {
    if (!rest.starts_with('{')) {
      rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
      continue;
    }
    const auto length = object_length(rest);
    if (!length) return Error{fmt::format("{}'s JSON report is cut off", tool)};
    last = rest.substr(0, *length);
    rest.remove_prefix(*length);
  }
  if (trim(output).empty()) return Error{fmt::format("{} printed nothing", tool)};
  if (last.empty()) {
    return Error{
        fmt::format("{} printed no JSON report; it ends: {}", tool, excerpt_of(split_lines(trim(output)).back(), 200))};
  }
  auto report = parse_json(last);
  if (!report) return Error{fmt::format("{}'s report is not valid JSON: {}", tool, report.error().message)};
  return report;
}

}  // namespace migrate::steps
