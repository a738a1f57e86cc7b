#pragma once

#include <algorithm>
#include <vector>

#include "steps/framework/measurement.hpp"

namespace migrate::steps {

// Null when no finding fails the step.
inline const Finding* first_error(const std::vector<Finding>& findings) {
  const auto found = std::ranges::find(findings, Severity::error, &Finding::severity);
  return found == findings.end() ? nullptr : &*found;
}

}  // namespace migrate::steps
