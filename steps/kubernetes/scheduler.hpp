#pragma once

#include "steps/scheduler/scheduler.hpp"

namespace migrate::steps::kubernetes {

const Scheduler& scheduler();

}  // namespace migrate::steps::kubernetes
