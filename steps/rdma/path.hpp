#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/params.hpp"

// What perftest and NCCL share: the settings of an RDMA path, and the known reasons why one fails.
namespace migrate::steps::rdma {

// fabric, gid_index, dscp and traffic_class.
std::vector<ParamSpec> path_params();
std::optional<Error> check_path_params(const Params& params);

// The IP traffic class to send with; nothing leaves it to the tool, whose default of 0 is not lossless.
std::optional<std::int64_t> traffic_class_of(const Params& params);

struct Cause {
  std::string line;  // the tool's own words
  std::string remedy;
};

// The first known reason that a failed tool's output gives.
std::optional<Cause> known_cause(std::string_view output, const Params& params);

}  // namespace migrate::steps::rdma
