#include "steps/common/readings.hpp"

#include "base/text.hpp"

namespace migrate::steps {

Reading reading_of(std::string_view text) {
  const auto number = parse_number(text);
  if (!number) return std::string(text);
  // 1.5e+07 is a measured number, whereas 1234e56 may be a hash.
  const bool scientific =
      text.find_first_of("eE") != std::string_view::npos && text.find_first_of(".+-") != std::string_view::npos;
  if (scientific || format_number(*number) == text) return *number;
  return std::string(text);
}

Reading or_missing(std::optional<double> number, std::string_view reason) {
  if (number) return *number;
  return Missing{std::string(reason)};
}

Reading or_missing(const std::string& text, std::string_view reason) {
  if (!text.empty()) return text;
  return Missing{std::string(reason)};
}

void Readings::add(std::string_view metric, Reading value, std::string_view subject) {
  measurements_.push_back({.metric = std::string(metric), .subject = std::string(subject), .value = std::move(value)});
}

void Readings::count(std::string_view metric, std::size_t number, std::string_view subject) {
  add(metric, static_cast<double>(number), subject);
}

std::string first_line(std::string_view output) {
  output = trim(output);
  return excerpt_of(output.substr(0, output.find('\n')), 200);
}

}  // namespace migrate::steps
