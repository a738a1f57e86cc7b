#pragma once

#include <optional>
#include <string>

#include "steps/framework/kind.hpp"

// The search, by halving, for the nodes that slow down or break an all-reduce.
namespace migrate::steps::nccl {

inline constexpr std::size_t kFewestNodes = 4;

// A run of all the nodes that has been made already.
struct BadRun {
  std::optional<double> busbw;
  std::string fault;
};

ParamSpec tolerance_param();

// Searches the step's `nodes`. A group below `floor` is bad, however its peers do.
Next bisect(const Context& context, std::optional<double> floor, const std::optional<BadRun>& whole);

}  // namespace migrate::steps::nccl
