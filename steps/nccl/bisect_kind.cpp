#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/numbers.hpp"
#include "steps/nccl/bisect.hpp"
#include "steps/nccl/launch.hpp"

namespace migrate::steps {
namespace {

std::optional<double> floor_of(const Params& params) {
  if (!params.has("at_least") && !params.has("baseline")) return std::nullopt;
  return std::max(params.number("at_least"), params.number("baseline") * (1 - params.number("tolerance") / 100));
}

// A gate judges the figure, and its owner may accept it, so the cause is only a warning here.
Next explain(const Context& context) {
  const double measured = context.params.number("measured");
  const double floor = *floor_of(context.params);
  if (measured >= floor) return Done{};
  Next next = nccl::bisect(
      context, floor, nccl::BadRun{measured, fmt::format("{} GB/s, below {:.1f}", format_number(measured), floor)});
  if (auto* done = std::get_if<Done>(&next)) {
    for (Finding& finding : done->findings) finding.severity = std::min(finding.severity, Severity::warning);
  }
  return next;
}

Next next(const Context& context) {
  if (context.params.hosts("nodes").empty())
    return failure("", "there is no node to test", "Check `nodes`, and which hosts are excluded.");
  return context.params.has("measured") ? explain(context)
                                        : nccl::bisect(context, floor_of(context.params), std::nullopt);
}

std::optional<Error> check(const Params& params) {
  if (!params.has("nodes")) return Error{"give the 'nodes' to search"};
  if (params.has("measured") && !floor_of(params))
    return Error{"'measured' needs an 'at_least' or a 'baseline' to fall short of"};
  if (auto error = check_tolerance(params)) return error;
  return nccl::check_launch_params(params);
}

}  // namespace

Kind nccl_bisect_kind() {
  return {
      .name = "nccl.bisect",
      .summary = "Finds the nodes that slow down or break an all-reduce, by halving",
      .params = nccl::launch_params(
          "1GiB",
          {nccl::tolerance_param(),
           {"baseline", ParamType::number, "What good nodes reach; less `tolerance`, it is a floor", false, {}, "GB/s"},
           {"measured",
            ParamType::number,
            "An earlier step's figure: search only if that is below the floor, and only warn",
            false,
            {},
            "GB/s"}}),
      .metrics = {{"slow_nodes", "", Better::lower, "Nodes that were slow or failed beside a good partner"},
                  {"rounds", "", Better::unknown, "Rounds of runs that the search took"},
                  {"busbw", "GB/s", Better::higher, "Bus bandwidth of all the nodes together"},
                  {"group_busbw", "GB/s", Better::higher, "Bus bandwidth of each smaller group that was run"}},
      .tested_against = "real srun with a simulated all_reduce_perf; it reads output as nccl.bandwidth does",
      .next = next,
      .check = check,
      .programs = nccl::launcher_programs,
      .programs_at = nccl::node_programs};
}

}  // namespace migrate::steps
