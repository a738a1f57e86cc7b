#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/discovery/facts.hpp"

// What a cluster's nodes were built with, told from nodes of which some differ or are broken.
namespace migrate::discovery {

// The greatest among those that occur most often, since faults take parts away and add none.
template <typename T>
std::optional<T> commonest(const std::vector<T>& all) {
  std::map<T, std::size_t> counts;
  for (const T& one : all) ++counts[one];
  const auto best = std::max_element(counts.rbegin(), counts.rend(),
                                     [](const auto& one, const auto& other) { return one.second < other.second; });
  return best == counts.rend() ? std::nullopt : std::optional(best->first);
}

// By nvidia-smi, or failing that by Slurm's GRES, whose model may be empty.
std::optional<Gpus> gpus_of(const Node& node);
std::optional<Gpus> usual_gpus(const std::vector<Node>& nodes);
bool is_powered_down(const steps::slurm::Node& node);

// The adapters that carry the GPUs' traffic.
struct Rails {
  Names devices;  // in natural order
  std::string link_layer;
  double rate = 0;  // Gb/s
};

// The linked ports that add up to the most bandwidth, of those beside a GPU if there are any.
Rails rails_of(const Machine& machine);
// Each that at least half of the nodes have. Nodes whose adapters have other names than most do not count.
Rails usual_rails(const std::vector<Node>& nodes);

}  // namespace migrate::discovery
