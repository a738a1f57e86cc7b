#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/scheduler/scheduler.hpp"

namespace migrate::steps::nccl {

// The parameters that say where a job runs and how it is started.
std::vector<ParamSpec> launcher_params();
// The parameters that say how a test is launched and what it must show, followed by the kind's `own`.
std::vector<ParamSpec> launch_params(const char* default_size, const std::vector<ParamSpec>& own);
std::optional<Error> check_launch_params(const Params& params);
// For Kind::programs and Kind::programs_at: the launcher on the step's host, and the test on the nodes.
Names launcher_programs(const Params& params);
Names node_programs(const Params& params, std::string_view parameter);

// `preamble` is shell text, which may set LAUNCH_PROGRAM in place of the ranks' own program.
Command job_command(const Context& context, const Ranks& ranks, std::string_view preamble = "");

// Runs the test on `nodes` from the step's first host, doubling the message from `first_size` to `size`.
Command launch_command(const Context& context, std::string key, const HostList& nodes, std::uint64_t first_size);

}  // namespace migrate::steps::nccl
