#pragma once

#include <vector>

#include "steps/common/host_report.hpp"
#include "steps/gpu/smi.hpp"

namespace migrate::steps::gpu {

// Judges what nvidia-smi says of each GPU. GPUs with the same fault share one finding.
void judge_gpus(const std::vector<Gpu>& gpus, const Params& params, const Params& limits, HostReport& report);

}  // namespace migrate::steps::gpu
