#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  if (!is_utf8(output)) return Error{"the output is not UTF-8 text"};
  Value::List lines;
  for (const std::string_view line : split_lines(output)) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  const auto count = static_cast<double>(lines.size());
  return std::vector<Measurement>{{"lines", "", to_json(std::move(lines))}, {"count", "", count}};
}

}  // namespace

Format common_lines_format() {
  return {.name = "lines",
          .summary = "One item a line, for `for_each`. Blank lines are left out, and the others are trimmed",
          .metrics = {{.name = "lines", .help = "the list", .is_list = true}, {.name = "count", .help = "its length"}},
          .read = read};
}

}  // namespace migrate::steps
