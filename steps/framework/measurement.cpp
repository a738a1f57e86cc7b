#include "steps/framework/measurement.hpp"

#include <algorithm>

namespace migrate::steps {

void apply_declaration(const std::vector<MetricSpec>& declared, Measurement& measurement) {
  const auto spec = std::ranges::find(declared, measurement.metric, &MetricSpec::name);
  if (spec == declared.end()) return;
  if (measurement.unit.empty()) measurement.unit = spec->unit;
  if (measurement.better == Better::unknown) measurement.better = spec->better;
}

}  // namespace migrate::steps
