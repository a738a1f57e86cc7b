#include <map>
#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

Reading kv_reading(std::string_view text) {
  if (text.size() >= 2 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front())
    return or_missing(std::string(text.substr(1, text.size() - 2)), "empty in the output");
  return text.empty() ? Missing{"empty in the output"} : reading_of(text);
}

// Each match has the key in group 1 and the value in group 2.
std::vector<Pattern::Groups> pairs_on(std::string_view line) {
  static const Pattern only_pairs(R"(\A(?:[A-Za-z_][\w.-]*=(?:"[^"]*"|[^\s"]*)(?:\s+|\z))+\z)");
  static const Pattern one_of_many(R"(([A-Za-z_][\w.-]*)=("[^"]*"|[^\s"]*))");
  static const Pattern whole_line(R"(\A([A-Za-z_][\w.-]*)\s*(?:=|:\s|:\z)(.*))");
  if (only_pairs.found_in(line)) return one_of_many.search_all(line);
  if (const auto pair = whole_line.search(line)) return {*pair};
  return {};
}

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  if (trim(output).empty()) return Error{"the output is empty"};
  std::map<std::string_view, std::set<std::string_view>> values;
  for (const auto line : split_lines(output))
    for (const auto& pair : pairs_on(trim(line))) values[pair[1]].insert(trim(pair[2]));
  if (values.empty()) return Error{"there is no KEY=VALUE line; the output starts: " + first_line(output)};
  Readings readings;
  for (const auto& [key, texts] : values)
    readings.add(key, texts.size() == 1 ? kv_reading(*texts.begin()) : Missing{"the output gives it several values"});
  return readings.take();
}

}  // namespace

Format common_kv_format() {
  return {.name = "kv",
          .summary =
              "Lines of KEY=VALUE (one or several) or KEY: VALUE. Other lines are ignored, and a key with several "
              "values is missing",
          .read = read};
}

}  // namespace migrate::steps
