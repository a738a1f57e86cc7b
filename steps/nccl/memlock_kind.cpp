#include <fmt/core.h>

#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/sections.hpp"
#include "steps/nccl/launch.hpp"
#include "steps/nccl/memlock.sh.hpp"
#include "steps/nccl/verdict.hpp"

namespace migrate::steps {
namespace {

constexpr const char* kKey = "memlock";
constexpr const char* kLaunchRemedy =
    "Check that the nodes are free, and that the job has prlimit (util-linux). A partition or a reservation goes in "
    "`launcher_args`.";

std::string limit_in_words(std::string_view limit) {
  const auto bytes = parse_integer(limit);
  return bytes ? format_bytes(static_cast<std::uint64_t>(*bytes)) : std::string(limit);
}

Done judge(std::string_view output, const HostList& nodes, const Params& params) {
  static const Pattern answer(R"(\bmemlock (\S+) +(unlimited|\d{1,18})\s*$)");
  std::map<std::string, std::string> limits;
  for (const auto& found : answer.search_all(output))
    limits[nccl::inventory_name(std::string(found[1]), nodes)] = limit_in_words(found[2]);
  Done done;
  HostReport report(done, "");
  std::map<std::string, Names> nodes_by_limit;
  for (const auto& [node, limit] : limits) {
    report.measure("memlock", limit, node);
    if (limit != "unlimited") nodes_by_limit[limit].push_back(node);
  }
  for (const auto& [limit, names] : nodes_by_limit) {
    report.error(fmt::format("{}: memlock is {} inside a job, not unlimited, so RDMA cannot pin its buffers",
                             fold_nodes(names), limit),
                 params.text("launcher") == "srun"
                     ? "A job does not get the limit that SSH has. Set LimitMEMLOCK=infinity for slurmd, and "
                       "PropagateResourceLimitsExcept=MEMLOCK in slurm.conf."
                     : "Set the soft and hard memlock to unlimited in /etc/security/limits.d.");
  }
  // A node may call itself by a name that the inventory lacks, so the answers are counted.
  if (limits.size() != nodes.size())
    report.error(fmt::format("{} of {} told their limit", limits.size(), count_of(nodes.size(), "node")),
                 kLaunchRemedy);
  return done;
}

Next next(const Context& context) {
  const HostList& nodes = context.params.hosts("nodes");
  const std::string& launcher = context.params.text("launcher");
  const auto* result = context.results.find(context.hosts.front()->name, kKey);
  if (result == nullptr)
    return Round{{nccl::job_command(context, {.key = kKey, .nodes = nodes}, embedded::steps_nccl_memlock_sh)}};
  const auto sections = Sections::read(*result, launcher);
  const auto output = sections ? sections->output("launch", launcher) : sections.error();
  if (!output) return failure("", output.error().message, kLaunchRemedy);
  return judge(*output, nodes, context.params);
}

std::optional<Error> check(const Params& params) {
  if (!params.has("nodes")) return Error{"give 'nodes' to run the job on"};
  return std::nullopt;
}

}  // namespace

Kind nccl_memlock_kind() {
  return {.name = "nccl.memlock",
          .summary = "A job that is submitted from this host may lock unlimited memory on every node, as RDMA needs",
          .params = nccl::launcher_params(),
          .metrics = {{"memlock", "", Better::unknown, "Each node's limit on locked memory inside a job"}},
          .tested_against = "the real srun and prlimit",
          .next = next,
          .check = check,
          .programs = nccl::launcher_programs};
}

}  // namespace migrate::steps
