#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"
#include "steps/framework/measurement.hpp"

namespace migrate::steps {

// A reader of one tool's output, for `parse:` and `migrate parse`.
struct Format {
  std::string name;
  std::string summary;
  std::vector<MetricSpec> metrics;   // empty when the output itself names the metrics
  std::vector<std::string> options;  // keys that `migrate parse --set KEY=VALUE` accepts

  // An error gives the cause when the output shows a failed or incomplete run. A measurement's subject is empty
  // for the output as a whole, else a part of it ("mlx5_0"). The caller adds the host, and the declared unit and
  // direction.
  Result<std::vector<Measurement>> (*read)(std::string_view output, const Value& options) = nullptr;
};

}  // namespace migrate::steps
