#pragma once

#include <map>
#include <string>
#include <vector>

#include "steps/burn_in/node.hpp"

// Tells a hot rack from a hot node and a hot GPU, and judges throttling in that light.
namespace migrate::steps::burn_in {

using Nodes = std::vector<const Node*>;

struct Suspect {
  const Node* node = nullptr;
  const GpuRecord* gpu = nullptr;
};

// What is worth a line in the plot.
struct Standouts {
  std::map<std::string, Nodes> hot_racks;
  std::vector<Suspect> gpus;
};

Standouts judge_heat(const Nodes& nodes, const Params& params, Done& done);

}  // namespace migrate::steps::burn_in
