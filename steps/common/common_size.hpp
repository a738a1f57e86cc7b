#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "steps/framework/params.hpp"

// Two clusters are compared on a number of GPUs that both have. A kind that uses this has `nodes` and `gpus_per_node`.
namespace migrate::steps {

std::vector<ParamSpec> common_size_params();

std::int64_t peer_gpus_per_node(const Params& params);  // as many as here, unless it is given

// The nodes that it takes: by `gpus`, else by the other cluster, else all. It may be more than exclusions have left.
std::size_t common_node_count(const Params& params);

// Why a run on that many GPUs could never be compared with one on the other cluster.
std::optional<Error> check_against_peer(const Params& params, std::int64_t gpus);
std::optional<Error> check_common_size(const Params& params);

}  // namespace migrate::steps
