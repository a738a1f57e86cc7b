#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

struct Modules {
  std::vector<std::string> names;

  bool has(std::string_view name) const;
  bool has_peer_memory() const { return has("nvidia_peermem") || has("nv_peer_mem"); }
};

// Reads lsmod or /proc/modules.
Result<Modules> read_modules(std::string_view output);

}  // namespace migrate::steps::gpu
