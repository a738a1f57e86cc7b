#pragma once

#include <optional>
#include <string_view>

#include "steps/rdma/path.hpp"

namespace migrate::steps::nccl {

// The line that explains a failed run, which is seldom its last, and the cure.
std::optional<rdma::Cause> known_cause(std::string_view output, const Params& params);

}  // namespace migrate::steps::nccl
