#include "steps/common/common_size.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "steps/common/numbers.hpp"

namespace migrate::steps {
namespace {

std::int64_t own_per_node(const Params& params) { return std::max<std::int64_t>(1, params.integer("gpus_per_node")); }

std::int64_t own_gpus(const Params& params) { return std::ssize(params.hosts("nodes")) * own_per_node(params); }
std::int64_t peer_gpus(const Params& params) { return params.integer("peer_nodes") * peer_gpus_per_node(params); }

std::int64_t common_gpus(const Params& params) {
  if (params.has("gpus")) return params.integer("gpus");
  if (!params.has("peer_nodes")) return own_gpus(params);
  const std::int64_t whole_nodes = std::lcm(own_per_node(params), peer_gpus_per_node(params));
  return std::min(own_gpus(params), peer_gpus(params)) / whole_nodes * whole_nodes;
}

}  // namespace

std::vector<ParamSpec> common_size_params() {
  return {
      {.name = "gpus", .type = ParamType::integer, .help = "run on only so many GPUs, as a baseline did"},
      {.name = "peer_nodes",
       .type = ParamType::node_count,
       .help = "for a baseline: the other cluster's nodes, or its waves. It runs on the most GPUs that all have"},
      {.name = "peer_gpus_per_node", .type = ParamType::integer, .help = "there, where that is not as many as here"}};
}

std::int64_t peer_gpus_per_node(const Params& params) {
  return params.has("peer_gpus_per_node") ? params.integer("peer_gpus_per_node") : own_per_node(params);
}

std::size_t common_node_count(const Params& params) {
  return static_cast<std::size_t>(common_gpus(params) / own_per_node(params));
}

std::optional<Error> check_against_peer(const Params& params, std::int64_t gpus) {
  if (!params.has("peer_nodes") || (gpus > 0 && gpus <= peer_gpus(params) && gpus % peer_gpus_per_node(params) == 0))
    return std::nullopt;
  return Error{fmt::format(
      "a baseline on {} could never compare: the other cluster, or its smallest wave, has {} of {}. Both sides "
      "must run on whole nodes, with as many GPUs in all",
      count_of(static_cast<std::size_t>(gpus), "GPU"),
      count_of(static_cast<std::size_t>(params.integer("peer_nodes")), "node"),
      count_of(static_cast<std::size_t>(peer_gpus_per_node(params)), "GPU"))};
}

std::optional<Error> check_common_size(const Params& params) {
  if (auto error = check_ranges(params, {{"gpus", 1, 10'000'000}, {"peer_gpus_per_node", 1, 128}})) return error;
  const std::int64_t gpus = common_gpus(params);
  if (gpus % own_per_node(params) != 0)
    return Error{fmt::format("{} GPUs are no whole number of nodes with {} each", gpus, own_per_node(params))};
  if (params.has("peer_nodes") && params.has("nodes") && gpus > own_gpus(params))
    return Error{fmt::format("a baseline on {} GPUs cannot run on the {} that 'nodes' has", gpus, own_gpus(params))};
  return std::nullopt;
}

}  // namespace migrate::steps
