#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

struct GpuLinks {
  std::string gpu;                    // its index
  std::vector<double> speeds;         // GB/s, of each active link
  std::vector<std::string> inactive;  // link numbers
  bool all_inactive = false;          // then the driver lists no links at all
};

// Reads `nvidia-smi nvlink -s`.
Result<std::vector<GpuLinks>> read_nvlinks(std::string_view output);

}  // namespace migrate::steps::gpu
