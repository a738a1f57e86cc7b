#pragma once

#include "runbooks/load/load.hpp"

namespace migrate::steps {

// Every STEP.METRIC must be one that is measured in time, and in a unit that its bounds convert to.
void check_metrics(const load::Draft& draft, Diagnostics& diagnostics);

}  // namespace migrate::steps
