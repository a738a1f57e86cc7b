#pragma once

#include "steps/scheduler/scheduler.hpp"

// Jobs that migrate itself runs, such as an all-reduce, from a manifest that the site writes.
namespace migrate::steps::kubernetes {

// Fills in @NAME@, @NODES@, @GPUS@, @RANKS@ and @PROGRAM@, and puts one of its pods that have GPUs on each node.
Value sized_for(const Value& manifest, const std::string& name, const Names& nodes, std::int64_t gpus_per_node,
                const Words& program);

ShellFunction start_ranks(const Context& context, const Ranks& ranks);
Command benchmark(const Context& context, const HostList& nodes);

std::vector<ParamSpec> own_job_params();
std::optional<Error> check_ranks(const Params& params);
std::optional<Error> check_benchmark(const Params& params);

}  // namespace migrate::steps::kubernetes
