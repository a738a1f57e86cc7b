#pragma once

#include "steps/common/procedure.hpp"

namespace migrate::steps::traffic {

// Sleeps on the step's host. A Wait would end the step at its `timeout`, with traffic on a side not yet judged.
std::optional<Error> pause(Procedure& procedure, Duration duration);

}  // namespace migrate::steps::traffic
