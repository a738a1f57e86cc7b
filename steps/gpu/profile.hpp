#pragma once

#include <vector>

#include "steps/framework/params.hpp"

namespace migrate::steps::gpu {

// The parameters of gpu.health that depend on the hardware, and so may come from a profile.
const std::vector<ParamSpec>& limit_params();

// Those parameters: as `with` gives them, else from the `gpu` map of the YAML text in the parameter `profile`.
Result<Params> limits_of(const Params& params);

}  // namespace migrate::steps::gpu
