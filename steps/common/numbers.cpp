#include "steps/common/numbers.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace migrate::steps {

std::optional<Error> check_ranges(const Params& params, std::initializer_list<Range> ranges) {
  for (const auto& [name, lowest, highest] : ranges) {
    if (params.has(name) && (params.integer(name) < lowest || params.integer(name) > highest))
      return Error{fmt::format("'{}' must be from {} to {}, not {}", name, lowest, highest, params.integer(name))};
  }
  return std::nullopt;
}

std::optional<Error> check_tolerance(const Params& params) {
  if (params.number("tolerance") > 0 && params.number("tolerance") < 100) return std::nullopt;
  return Error{"'tolerance' must be above 0% and below 100%"};
}

std::string whole_seconds(Duration duration) {
  return std::to_string(std::max<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(duration).count(), 1));
}

}  // namespace migrate::steps
