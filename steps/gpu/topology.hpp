#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

// The PCIe distances of `nvidia-smi topo -m`, nearest first. All but SYS stay on one NUMA node.
const std::vector<std::string>& distances();
std::size_t distance_rank(std::string_view distance);  // distances().size() for any other cell

struct NicPath {
  std::string nic;
  std::string distance;
};

struct GpuPlace {
  std::string gpu;            // its index
  std::vector<NicPath> nics;  // nearest first
  std::size_t nvlink_peers = 0;
};

struct Topology {
  std::vector<GpuPlace> gpus;
  std::vector<std::string> nics;  // device names, where the output gives them
};

Result<Topology> read_topology(std::string_view output);

}  // namespace migrate::steps::gpu
