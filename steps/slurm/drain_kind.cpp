#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/sha256.hpp"
#include "steps/scheduler/job_choice.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_name.hpp"
#include "steps/slurm/kept_jobs.hpp"
#include "steps/slurm/power_saving.hpp"
#include "steps/slurm/revival.hpp"
#include "steps/slurm/training_proof.hpp"
#include "steps/trainers/profile.hpp"

// No node is drained, because ParallelCluster and its like terminate a drained node as soon as it is idle.
// A reservation keeps jobs away just as well.
namespace migrate::steps {
namespace {

using namespace slurm;

bool is_narrowed(const Params& params) { return params.has("nodes") || params.has("jobs"); }

bool closes_partitions(const Params& params) { return !is_narrowed(params) && params.flag("close_partitions"); }

bool runs_on(Procedure& procedure, const Job& job, const NodeNames& nodes) {
  return job.occupies_nodes() &&
         std::ranges::any_of(nodes_of(procedure, job), [&](const auto& node) { return nodes.contains(node); });
}

NodeNames nodes_of_kept_jobs(Procedure& procedure, const Cluster& cluster) {
  NodeNames nodes;
  for (const Job& job : kept_jobs(procedure, cluster)) nodes.merge(nodes_of(procedure, job));
  return nodes;
}

NodeNames nodes_to_close(Procedure& procedure, const Cluster& cluster) {
  const Params& params = procedure.params();
  if (params.has("jobs")) return nodes_of_kept_jobs(procedure, cluster);
  NodeNames nodes;
  if (params.has("nodes")) {
    nodes = node_names_in(params);
    if (params.flag("skip_unknown"))
      std::erase_if(nodes, [known = names_of(cluster.nodes)](const auto& node) { return !has(known, node); });
  } else {
    for (const Node& node : cluster.nodes) nodes.insert(node.name);
  }
  return nodes;
}

// The name follows from the nodes, so that a second drain of the same nodes finds its work done.
Reservation reservation_for(const NodeNames& nodes) {
  constexpr std::size_t kDigits = 8;
  return {kReservationPrefix + sha256(fold(nodes)).substr(0, kDigits), nodes};
}

struct Occupancy {
  Words kept;        // the jobs that may stay
  Words others;      // those that may not
  NodeNames hidden;  // busy nodes, with no job to explain it
  Words open;        // partitions and nodes that still take jobs
  std::size_t pending = 0;

  bool drained() const { return others.empty() && hidden.empty() && open.empty(); }
};

Occupancy occupancy_of(Procedure& procedure, const Cluster& cluster, const NodeNames& closing) {
  const Params& params = procedure.params();
  const Jobs kept = kept_jobs(procedure, cluster);
  NodeNames explained;
  Occupancy occupancy;
  for (const Job& job : cluster.jobs) {
    if (job.queued() && job.leads()) ++occupancy.pending;
    if (!runs_on(procedure, job, closing)) continue;
    explained.merge(nodes_of(procedure, job));
    const auto line = fmt::format("{} of {} is {} on {}", job.label(), job.user, job.state, job.nodes);
    if (find_job(kept, job) != nullptr) {
      occupancy.kept.push_back(line);
    } else if (!params.has("jobs")) {
      occupancy.others.push_back(line);
    }
  }
  for (const Partition& partition : cluster.partitions)
    if (partition.starts_jobs() && closes_partitions(params)) occupancy.open.push_back(partition.name);
  for (const Node& node : cluster.nodes) {
    if (!closing.contains(node.name)) continue;
    if (!cluster.closed_by_drain({node.name}) && !node.out_of_service()) occupancy.open.push_back(node.name);
    // PrivateData hides other people's jobs from squeue, but not their effect on a node.
    if (node.busy() && !explained.contains(node.name) && !params.has("jobs")) occupancy.hidden.insert(node.name);
  }
  return occupancy;
}

void refuse_unknown_names(Procedure& procedure, const Cluster& cluster, const NodeNames& closing) {
  const Params& params = procedure.params();
  if (params.has("jobs")) {
    for (const KeptJob& entry : kept_entries(params))
      if (!params.flag("skip_unknown") && std::ranges::all_of(jobs_named(cluster.jobs, entry.name), &Job::ended))
        procedure.fail(fmt::format("no {} is running or queued", entry.name.text()), "Check `jobs` against squeue.");
    return;
  }
  NodeNames unknown = closing;
  for (const Node& node : cluster.nodes) unknown.erase(node.name);
  if (!unknown.empty() || closing.empty())
    procedure.fail(closing.empty() ? "`nodes` selects no node" : fmt::format("the partitions lack {}", fold(unknown)),
                   "Slurm must know each node by its inventory name, or by its variable slurm_name.");
}

void close_cluster(Procedure& procedure, const Cluster& cluster, const NodeNames& closing) {
  if (procedure.params().text("power_saving") == "prevent")
    keep_powered(procedure, nodes_of_kept_jobs(procedure, cluster));
  set_reservation(procedure, cluster, reservation_for(closing));
  if (!closes_partitions(procedure.params())) return;
  // Not INACTIVE, at which ParallelCluster terminates all the partition's nodes.
  for (const Partition& partition : cluster.partitions)
    if (partition.starts_jobs()) set_partition(procedure, partition.name, "DOWN");
}

void drain(Procedure& procedure) {
  const Cluster before = read_cluster(procedure);
  const NodeNames closing = nodes_to_close(procedure, before);
  refuse_unknown_names(procedure, before, closing);
  close_cluster(procedure, before, closing);
  if (procedure.params().flag("restart")) record_kept_jobs(procedure, before);
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  Occupancy occupancy;
  do {
    occupancy = occupancy_of(procedure, read_cluster(procedure), closing);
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
  if (!occupancy.hidden.empty())
    procedure.fail(fmt::format("{} still run jobs that this account cannot see", fold(occupancy.hidden)),
                   "Run the step as a Slurm administrator, or with `sudo: true`.");
  if (!occupancy.kept.empty()) procedure.report(Severity::note, first_few(occupancy.kept));
  if (occupancy.pending > 0 && !is_narrowed(procedure.params()))
    procedure.report(
        Severity::warning, fmt::format("queued jobs that cannot start here now: {}", occupancy.pending),
        "Those that slurm.jobs has recorded come along. Add the others to the jobs that move, or ask their "
        "owners to submit them on the new cluster.");
}

// The first release drained the nodes. Those that were out of service before, or have since been for another reason,
// stay so.
void resume_drained_nodes(Procedure& procedure, const std::vector<Cluster>& seen, const Cluster& now) {
  NodeNames were_open;
  for (const Cluster& cluster : seen)
    for (const Node& node : cluster.nodes)
      if (!node.out_of_service()) were_open.insert(node.name);
  Words closed;
  for (const Node& node : now.nodes)
    if (node.drained() && node.reason == kDrainReason && were_open.contains(node.name)) closed.push_back(node.name);
  resume_nodes(procedure, closed);
}

// An earlier drain may still keep a job's nodes closed, and its undo comes later.
void set_aside_jobs_still_closed_out(Procedure& procedure, std::vector<ExpectedTraining>& expected) {
  if (expected.empty()) return;
  const Cluster now = read_cluster(procedure);
  std::erase_if(expected, [&](const ExpectedTraining& one) {
    const Job* job = find_job(now.jobs, one.job);
    if (job == nullptr || !job->queued() || !now.closed_by_drain(nodes_of(procedure, one.earlier))) return false;
    procedure.report(Severity::warning,
                     fmt::format("{} is queued, but another slurm.drain keeps its nodes closed", job->label()),
                     "It starts once that step is undone too.");
    return true;
  });
}

void reopen(Procedure& procedure) {
  const auto seen = first_seen(procedure);
  if (seen.empty()) return;
  const Cluster now = read_cluster(procedure);
  Restarted kept = procedure.params().flag("restart") ? restart_kept_jobs(procedure, seen, now.jobs) : Restarted{};
  put_first_in_the_queue(procedure, kept.expected, kept.queue);

  std::set<std::string> made;
  for (const Cluster& cluster : seen)
    if (const auto name = reservation_for(nodes_to_close(procedure, cluster)).name;
        cluster.reservation(name) == nullptr)
      made.insert(name);
  for (const auto& name : made) set_reservation(procedure, now, {.name = name});
  if (!is_narrowed(procedure.params())) {
    resume_drained_nodes(procedure, seen, now);
    restore_partitions(procedure, now, "DOWN");
  }

  set_aside_jobs_still_closed_out(procedure, kept.expected);
  append(kept.failures, await_training(procedure, kept.expected));
  report_not_training(procedure, kept.failures);
  procedure.stop_if_failed();
  for (const Results& attempt : *procedure.context().forward)
    allow_power_saving_again(procedure, attempt, nodes_of_kept_jobs(procedure, seen.front()));
}

std::optional<Error> check(const Params& params) {
  if (params.has("jobs") && (params.has("keep") || params.has("nodes")))
    return Error{"'jobs' says both what may run and which nodes close, so it takes no 'keep' or 'nodes'"};
  const char* list = params.has("jobs") ? "jobs" : "keep";
  const bool one_is_unnamed = std::ranges::any_of(
      kept_entries(params), [](const KeptJob& entry) { return entry.name.name.empty() && entry.name.id.empty(); });
  if (params.has(list) && (!list_of_jobs(params.value(list)).is_list() || one_is_unnamed))
    return Error{fmt::format("'{}' must be a list of job names, or of maps that each have a 'name' or an 'id'", list)};
  return trainers::check_trainers(params);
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
                  .help = "jobs that may go on running: names, or maps with a `name` or an `id`; without it the nodes "
                          "must empty"},
                 {.name = "nodes", .type = ParamType::hosts, .help = "close only these nodes, and no partition"},
                 {.name = "jobs",
                  .type = ParamType::data,
                  .help = "in place of `keep`: close only these jobs' nodes, and leave other jobs alone"},
                 {.name = "close_partitions",
                  .type = ParamType::flag,
                  .help = "false: only reserve the nodes, so that a job's undo can reopen its own",
                  .fallback = true},
                 {.name = "skip_unknown",
                  .type = ParamType::flag,
                  .help = "pass over `nodes` and `jobs` that Slurm does not have",
                  .fallback = false},
                 {.name = "restart",
                  .type = ParamType::flag,
                  .help = "false: the undo only reopens, and leaves the jobs to the steps that stopped them",
                  .fallback = true},
                 {.name = "job_defaults",
                  .type = ParamType::data,
                  .help = "the `trainer`, `log` and `log_pattern` of the entries that have none"},
                 {.name = "power_saving",
                  .help = "prevent: exempt the kept jobs' nodes from Slurm's power saving, or fail; accept: leave it",
                  .fallback = "prevent",
                  .choices = {"prevent", "accept"}},
                 wait_param("how long other jobs get to end", "10m"),
                 restart_wait_param(),
                 trainers::trainers_param()},
      .metrics = {{.name = "running", .better = Better::lower, .help = "jobs that still occupy the nodes"},
                  {.name = "pending", .better = Better::lower, .help = "queued jobs that are not held"}},
      .tested_against = "real Slurm 22.05",
      .next = follow<drain>,
      .undo = follow<reopen>,
      .check = check,
      .programs = [](const Params&) { return Names{"squeue", "sinfo", "scontrol", "sbatch", "python3"}; },
  };
}

}  // namespace migrate::steps
