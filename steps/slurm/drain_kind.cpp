#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "inventory/node_set.hpp"
#include "steps/slurm/cluster.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

Words kept_names(const Params& params) {
  Words names;
  for (const auto& job : params.value("keep").items()) names.push_back(job.is_map() ? job["name"].text() : job.text());
  return names;
}

struct Occupancy {
  Words kept;        // the jobs that may stay
  Words others;      // those that may not
  Words busy_nodes;  // with no kept job to explain it
  Words open;        // partitions and nodes that still take jobs
  std::size_t pending = 0;

  bool drained() const { return others.empty() && busy_nodes.empty() && open.empty(); }
};

Occupancy occupancy_of(Procedure& procedure, const Cluster& cluster) {
  const Words keep = kept_names(procedure.params());
  std::set<std::string> ours;
  std::set<std::string> explained;
  for (const auto& node : cluster.nodes) ours.insert(node.name);
  Occupancy occupancy;
  for (const auto& job : cluster.jobs) {
    if (job.state == "PENDING" && !job.held()) ++occupancy.pending;
    if (!job.occupies_nodes() || job.nodes.empty()) continue;
    const auto nodes = procedure.need(expand_nodes(job.nodes), kCheckSlurm);
    if (std::ranges::none_of(nodes, [&](const auto& node) { return ours.contains(node); })) continue;
    explained.insert(nodes.begin(), nodes.end());
    const bool kept = job.state == "RUNNING" && has(keep, job.name);
    (kept ? occupancy.kept : occupancy.others)
        .push_back(fmt::format("{} of {} is {} on {}", job.label(), job.user, job.state, job.nodes));
  }
  for (const auto& partition : cluster.partitions)
    if (partition.state == "UP" || partition.state == "DRAIN") occupancy.open.push_back(partition.name);
  for (const auto& node : cluster.nodes) {
    if (!node.out_of_service()) occupancy.open.push_back(node.name);
    // PrivateData hides other people's jobs from squeue, but not their effect on a node.
    const bool busy = node.state.starts_with("draining") || node.state.starts_with("failing");
    if (busy && !explained.contains(node.name)) occupancy.busy_nodes.push_back(node.name);
  }
  return occupancy;
}

void close_cluster(Procedure& procedure, const Cluster& cluster) {
  for (const auto& partition : cluster.partitions)
    if (partition.state != "DOWN" && partition.state != "INACTIVE") set_partition(procedure, partition.name, "DOWN");
  Words open;
  for (const auto& node : cluster.nodes)
    if (!node.out_of_service()) open.push_back(node.name);
  drain_nodes(procedure, open, kDrainReason);
}

void drain(Procedure& procedure) {
  close_cluster(procedure, read_cluster(procedure));
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  Occupancy occupancy;
  do {
    occupancy = occupancy_of(procedure, read_cluster(procedure));
  } while (!occupancy.drained() && procedure.wait_until(deadline));

  procedure.measure("running", static_cast<double>(occupancy.kept.size() + occupancy.others.size()));
  procedure.measure("pending", static_cast<double>(occupancy.pending));
  if (!occupancy.open.empty())
    procedure.fail(fmt::format("{} can still take jobs", first_few(occupancy.open)),
                   "Find what reopens them, such as a health check or an autoscaler, and run the step again.");
  if (!occupancy.others.empty())
    procedure.fail(fmt::format("the nodes are not empty: {}", first_few(occupancy.others)),
                   "Let these jobs end, cancel them, or add them to the jobs that move. A suspended job keeps its "
                   "memory: resume or cancel it.");
  if (!occupancy.busy_nodes.empty())
    procedure.fail(fmt::format("{} still run jobs that this account cannot see", fold_nodes(occupancy.busy_nodes)),
                   "Run the step as a Slurm administrator, or with `sudo: true`.");
  if (!occupancy.kept.empty()) procedure.report(Severity::note, first_few(occupancy.kept));
  if (occupancy.pending > 0)
    procedure.report(Severity::warning, fmt::format("queued jobs that stay behind: {}", occupancy.pending),
                     "Ask their owners to submit them on the new cluster.");
}

// Nodes that were out of service before, or that someone has since drained for another reason, stay so.
void reopen(Procedure& procedure) {
  std::set<std::string> were_open;
  for (const auto& cluster : first_seen(procedure))
    for (const auto& node : cluster.nodes)
      if (!node.out_of_service()) were_open.insert(node.name);
  const Cluster now = read_cluster(procedure);
  Words closed;
  for (const auto& node : now.nodes)
    if (node.drained() && node.reason == kDrainReason && were_open.contains(node.name)) closed.push_back(node.name);
  resume_nodes(procedure, closed);
  restore_partitions(procedure, now, "DOWN");
}

std::optional<Error> check(const Params& params) {
  if (params.has("keep") && (!params.value("keep").is_list() || has(kept_names(params), "")))
    return Error{"'keep' must be a list of job names, or of maps that each have a 'name'"};
  return std::nullopt;
}

}  // namespace

Kind slurm_drain_kind() {
  return {
      .name = "slurm.drain",
      .summary = "Closes partitions and nodes to new jobs, and proves that only the named jobs still run",
      .effect = Effect::idempotent,
      .params = {partitions_param(),
                 {.name = "keep",
                  .type = ParamType::data,
                  .help = "jobs that may go on running: names, or maps with a `name`; without it the nodes must empty"},
                 wait_param("how long other jobs get to end", "10m")},
      .metrics = {{.name = "running", .better = Better::lower, .help = "jobs that still occupy the nodes"},
                  {.name = "pending", .better = Better::lower, .help = "queued jobs that are not held"}},
      .tested_against = "real Slurm 22.05",
      .next = follow<drain>,
      .undo = follow<reopen>,
      .check = check,
  };
}

}  // namespace migrate::steps
