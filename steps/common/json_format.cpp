#include <fmt/core.h>

#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

Reading json_reading(const Value& value) {
  if (value.is_null()) return Missing{"null in the output"};
  if (value.type() != Value::Type::number) return value.text();
  // Most JSON writers spell a whole floating-point number as 100.0.
  std::string_view spelling = value.text();
  if (spelling.ends_with(".0")) spelling.remove_suffix(2);
  return reading_of(spelling);
}

void flatten(const Value& value, const std::string& name, Readings& readings) {
  if (!value.is_list() && !value.is_map()) return readings.add(name.empty() ? "value" : name, json_reading(value));
  const std::string prefix = name.empty() ? "" : name + ".";
  for (const auto& [key, child] : value.entries()) flatten(child, prefix + key, readings);
  for (std::size_t i = 0; i < value.items().size(); ++i)
    flatten(value.items()[i], prefix + std::to_string(i), readings);
}

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  if (trim(output).empty()) return Error{"the output is empty"};
  const auto document = parse_json(output);
  if (!document) return document.error();
  Readings readings;
  flatten(*document, "", readings);
  auto measurements = readings.take();
  if (measurements.empty()) return Error{"the JSON holds no values"};
  std::set<std::string_view> names;
  for (const auto& measurement : measurements)
    if (!names.insert(measurement.metric).second)
      return Error{fmt::format("the JSON gives '{}' twice", printable(measurement.metric))};
  return measurements;
}

}  // namespace

Format common_json_format() {
  return {.name = "json",
          .summary =
              "One JSON document. Nested names are joined by dots, list items go by index (jobs.0.bw), and a "
              "lone value is `value`",
          .read = read};
}

}  // namespace migrate::steps
