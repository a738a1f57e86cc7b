#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/kind.hpp"

// The programs that can load the GPUs.
namespace migrate::steps::burn_in {

struct Speed {
  std::optional<std::size_t> gpu;  // nothing when it is that of all the node's GPUs together
  double value = 0;
};

struct ToolReport {
  std::vector<Speed> speeds;
  Names faults;  // in the tool's own words
};

struct Tool {
  std::string_view name;
  std::string_view program;
  std::string_view unit;      // of its speeds
  std::string_view progress;  // text of the lines that it prints all the time, of which few are kept
  bool repeats = false;       // it cannot be told how long to run
  // "@GPUS@" stands for the host's number of GPUs.
  Names (*arguments)(const std::string& seconds, const Names& more) = nullptr;
  // An error when the output is not that of a whole run.
  Result<ToolReport> (*read)(std::string_view output) = nullptr;
};

const std::vector<Tool>& all_tools();
const Tool& tool_of(const Params& params);
std::string program_of(const Params& params);

}  // namespace migrate::steps::burn_in
