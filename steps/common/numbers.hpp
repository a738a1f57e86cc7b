#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "steps/framework/params.hpp"

namespace migrate::steps {

struct Range {
  std::string_view parameter;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

// An error for the first integer parameter that is given and out of its range.
std::optional<Error> check_ranges(const Params& params, std::initializer_list<Range> ranges);
std::optional<Error> check_tolerance(const Params& params);

// Rounded up, and at least 1: to most tools 0 seconds means for ever.
std::string whole_seconds(Duration duration);

}  // namespace migrate::steps
