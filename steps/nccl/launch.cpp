#include "steps/nccl/launch.hpp"

#include <fmt/core.h>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/numbers.hpp"
#include "steps/common/sections.hpp"
#include "steps/nccl/launch.sh.hpp"
#include "steps/nccl/mpirun.sh.hpp"
#include "steps/rdma/path.hpp"

namespace migrate::steps::nccl {
namespace {

constexpr std::uint64_t kLargestLog = std::uint64_t{64} << 20;
constexpr Duration kTimeToClearUp = std::chrono::minutes(3);

// Open MPI starts the ranks over SSH, whatever the scheduler.
bool goes_by_mpirun(const Params& params) { return params.text("launcher") == "mpirun"; }

ShellFunction launcher_of(const Context& context, const Ranks& ranks) {
  if (!goes_by_mpirun(context.params)) return scheduler_of(context.params).start_ranks(context, ranks);
  Names addresses;
  for (const Host* node : ranks.nodes) addresses.push_back(address_of(*node));
  return {std::string(embedded::steps_nccl_mpirun_sh), {{"LAUNCH_NODES", join(addresses, ",")}}};
}

}  // namespace

std::vector<ParamSpec> launcher_params() {
  return {
      {"nodes", ParamType::hosts,
       "The GPU nodes to test; the scheduler knows each by slurm_name or kubernetes_name, else its name"},
      {"launcher",
       ParamType::text,
       "The scheduler's own, which is srun under Slurm, or Open MPI's mpirun",
       false,
       "srun",
       "",
       {"srun", "mpirun"}},
      {"launcher_args", ParamType::list, "More arguments for the launcher, such as --partition=train"},
      {"queue_wait", ParamType::duration, "How long the scheduler waits for the nodes to be free", false, "5m"},
      {"time_limit", ParamType::duration, "How long one run may take before it counts as hung", false, "10m"},
  };
}

std::vector<ParamSpec> launch_params(const char* default_size, const std::vector<ParamSpec>& own) {
  std::vector<ParamSpec> params = launcher_params();
  append(
      params,
      {
          {"size", ParamType::bytes, "The message size that is judged", false, default_size},
          {"gpus_per_node", ParamType::integer, "Ranks on each node, one for each GPU", false, 8},
          {"at_least", ParamType::number, "The lowest bus bandwidth that passes", false, {}, "GB/s"},
          {.name = "transport",
           .help =
               "What every node must use to reach the others: GPUDirect RDMA, anything but TCP sockets, or anything",
           .fallback = "gdrdma",
           .choices = {"gdrdma", "rdma", "any"}},
          {"network", ParamType::text, "Text that NCCL's name for the network must contain, such as IB or Libfabric"},
          {"program", ParamType::text, "The nccl-tests program, built with MPI=1", false, "all_reduce_perf"},
          {"iterations", ParamType::integer, "Timed operations at each size", false, 20},
      });
  append(params, rdma::path_params());
  append(params, rank_job_params());
  append(params, own);
  return params;
}

std::optional<Error> check_launch_params(const Params& params) {
  if (auto error = check_ranges(params, {{"gpus_per_node", 1, 128}, {"iterations", 1, 1'000'000}})) return error;
  if (auto error = rdma::check_path_params(params)) return error;
  if (params.bytes("size") < 1024) return Error{"'size' must be at least 1KiB; bandwidth shows from about 1GiB"};
  if (params.text("program").empty() || params.text("program").starts_with('-'))
    return Error{"'program' must be the name or path of an nccl-tests program, such as all_reduce_perf"};
  return params.has("saved_log") || goes_by_mpirun(params) ? std::nullopt : scheduler_of(params).check_ranks(params);
}

Names launcher_programs(const Params& params) {
  if (params.has("saved_log")) return {};
  return goes_by_mpirun(params) ? Names{"mpirun"} : scheduler_of(params).rank_programs(params);
}

Names node_programs(const Params& params, std::string_view /*parameter*/) {
  const bool in_container = params.has("manifest") || contains(join(params.list("launcher_args"), " "), "--container");
  return in_container || params.has("saved_log") ? Names{} : Names{params.text("program")};
}

Command job_command(const Context& context, const Ranks& ranks, std::string_view preamble) {
  const Params& params = context.params;
  const ShellFunction launcher = launcher_of(context, ranks);
  Command command{.key = ranks.key,
                  .host = context.hosts.front()->name,
                  .script = sectioned(fmt::format("{}{}{}", preamble, launcher.text, embedded::steps_nccl_launch_sh)),
                  .env = {{"LAUNCH_PROGRAM", join(ranks.program, "\n")},
                          {"LAUNCH_NODE_COUNT", std::to_string(ranks.nodes.size())},
                          {"LAUNCH_GPUS", std::to_string(ranks.per_node)},
                          {"LAUNCH_QUEUE_SECONDS", whole_seconds(params.duration("queue_wait"))},
                          {"LAUNCH_SECONDS", whole_seconds(params.duration("time_limit"))},
                          {"LAUNCH_OPTIONS", join(params.list("launcher_args"), "\n")}},
                  .timeout = params.duration("queue_wait") + params.duration("time_limit") + kTimeToClearUp,
                  .max_output = kLargestLog};
  append(command.env, launcher.env);
  return command;
}

Command launch_command(const Context& context, std::string key, const HostList& nodes, std::uint64_t first_size) {
  const Params& params = context.params;
  const Words program{params.text("program"),
                      "-b",
                      std::to_string(first_size),
                      "-e",
                      std::to_string(params.bytes("size")),
                      "-f",
                      "2",
                      "-g",
                      "1",
                      "-c",
                      "1",
                      "-n",
                      params.text("iterations")};
  Command command = job_command(context, {std::move(key), nodes, params.integer("gpus_per_node"), program});
  if (params.has("gid_index")) command.env.emplace_back("NCCL_IB_GID_INDEX", params.text("gid_index"));
  if (const auto traffic_class = rdma::traffic_class_of(params))
    command.env.emplace_back("NCCL_IB_TC", std::to_string(*traffic_class));
  return command;
}

}  // namespace migrate::steps::nccl
