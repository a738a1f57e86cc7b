#pragma once

#include "steps/scheduler/scheduler.hpp"

namespace migrate::steps::slurm {

const Scheduler& scheduler();

}  // namespace migrate::steps::slurm
