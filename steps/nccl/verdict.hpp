#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/framework/kind.hpp"
#include "steps/nccl/debug_format.hpp"
#include "steps/nccl/tests_format.hpp"

namespace migrate::steps::nccl {

// What one run proved. Without an error finding it has a `run` and a `row`.
struct Verdict {
  std::optional<Run> run;
  std::optional<Row> row;  // at the parameter `size`
  Transports transports;
  std::vector<Finding> findings;
  bool never_ran = false;  // the fault is the submit host's, and says nothing about the nodes
};

// The inventory's name for a node that calls itself `logged`; that name itself where none is known by it.
std::string inventory_name(const std::string& logged, const HostList& nodes);

Verdict judge_launch(const CommandResult& result, const Params& params, const HostList& nodes);
// `nodes` may be empty, and then any number of ranks will do.
Verdict judge_log(std::string_view log, const Params& params, const HostList& nodes);

}  // namespace migrate::steps::nccl
