#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/quarantine_mark.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

// "gpu:h100:4(S:0),gpu:h100:4(S:1)" is 8.
std::int64_t gpus_in(std::string_view gres) {
  static const Pattern entry(R"((?:^|,)gpu(?::[^:,(]+)?:(\d+)(?:\([^)]*\))?)");
  std::int64_t count = 0;
  for (const auto& match : entry.search_all(gres)) count += parse_integer(match[1]).value_or(0);
  return count;
}

bool awaits_opening(const Node& node, const Params& params) {
  return node.drained() && node.reason == params.text("resume_reason");
}

// The reservations of slurm.drain that keep expected nodes closed.
std::vector<Reservation> closing_reservations(const Cluster& cluster, const Params& params) {
  if (params.text("resume_reason") != kDrainReason) return {};
  const auto expected = node_names_in(params);
  auto reservations = cluster.reservations;
  std::erase_if(reservations, [&](const Reservation& reservation) {
    return std::ranges::none_of(reservation.nodes, [&](const auto& node) { return expected.contains(node); });
  });
  return reservations;
}

// What is wrong, and with which nodes.
std::map<std::string, Words> faults_of(const Cluster& cluster, const Params& params) {
  static const Pattern usable(R"(^(idle|mixed|allocated|completing|planned)[~+\-]?$)");
  std::map<std::string, Words> faults;
  auto unseen = node_names_in(params);
  for (const auto& node : cluster.nodes) {
    if (unseen.erase(node.name) == 0) continue;
    if (!usable.found_in(node.state))
      faults[fmt::format("{} (reason: {})", node.state, printable(node.reason))].push_back(node.name);
    else if (params.has("gpus") && gpus_in(node.gres) != params.integer("gpus"))
      faults[fmt::format("{} GPUs in Slurm, not {}", gpus_in(node.gres), params.integer("gpus"))].push_back(node.name);
  }
  if (!unseen.empty()) faults["not in the partitions"] = {unseen.begin(), unseen.end()};
  for (const auto& partition : cluster.partitions)
    if (partition.state != "UP") faults["the partition is " + partition.state].push_back(partition.name);
  return faults;
}

// An exclusion is the runbook's own, and Slurm knows nothing of it.
void warn_of_untested_nodes(Procedure& procedure, const Cluster& cluster) {
  const auto expected = node_names_in(procedure.params());
  NodeNames others;
  std::size_t quarantined = 0;
  for (const auto& node : cluster.nodes) {
    quarantined += is_quarantined(node) ? 1 : 0;
    if (!expected.contains(node.name) && !node.out_of_service() && !cluster.closed_by_drain({node.name}))
      others.insert(node.name);
  }
  if (procedure.context().excluded_nodes <= quarantined || others.empty()) return;
  procedure.report(Severity::warning,
                   fmt::format("some nodes are excluded, and Slurm also gives jobs to {}", fold(others)),
                   "To keep jobs off an excluded node: migrate quarantine HOSTS --reason WHY");
}

// Such a node will not come up by itself, so waiting for it would only add to the downtime.
void refuse_quarantined_nodes(Procedure& procedure, const Cluster& cluster) {
  const auto expected = node_names_in(procedure.params());
  NodeNames quarantined;
  for (const auto& node : cluster.nodes)
    if (expected.contains(node.name) && is_quarantined(node)) quarantined.insert(node.name);
  if (quarantined.empty()) return;
  procedure.fail(fmt::format("{} is included, but still quarantined in Slurm", fold(quarantined)),
                 "`migrate reinstate` it if it is repaired, or else `migrate quarantine` it again.");
}

void open_cluster(Procedure& procedure) {
  const Params& params = procedure.params();
  const Cluster before = read_cluster(procedure);
  refuse_quarantined_nodes(procedure, before);
  const auto expected = node_names_in(params);
  Words waiting;
  for (const auto& node : before.nodes)
    if (expected.contains(node.name) && awaits_opening(node, params)) waiting.push_back(node.name);
  resume_nodes(procedure, waiting);
  warn_of_untested_nodes(procedure, before);
  for (Reservation reservation : closing_reservations(before, params)) {
    std::erase_if(reservation.nodes, [&](const auto& node) { return expected.contains(node); });
    set_reservation(procedure, before, reservation);
  }
  for (const auto& partition : before.partitions)
    if (partition.state != "UP") set_partition(procedure, partition.name, "UP");

  const Time deadline = procedure.now() + params.duration("wait");
  std::map<std::string, Words> faults;
  do {
    faults = faults_of(read_cluster(procedure), params);
  } while (!faults.empty() && procedure.wait_until(deadline));
  for (const auto& [fault, names] : faults)
    procedure.report(
        Severity::error, fmt::format("{}: {}", fold_nodes(names), fault),
        "See `scontrol show node` and slurmd's log. Mend and resume the nodes, or `migrate quarantine` them.");
  procedure.stop_if_failed();
  procedure.measure("ready_nodes", static_cast<double>(expected.size()));
}

// Closing ends no job, and those that people submitted meanwhile are not the migration's to cancel.
void name_remaining_jobs(Procedure& procedure, const Cluster& now) {
  const auto seen = first_seen(procedure);
  std::set<std::string> named;
  if (!seen.empty())
    for (const Job& job : seen.front().jobs) named.insert(job.whole_id());
  for (const Job& job : now.jobs) {
    if (job.ended() || job.state == "COMPLETING" || !named.insert(job.whole_id()).second) continue;
    procedure.report(Severity::warning,
                     fmt::format("{} of {} was submitted here after the cluster opened, and is still {}", job.label(),
                                 job.user, job.held() ? "held" : job.state),
                     "It does not move back. Tell its owner, who must cancel it if the same work goes on elsewhere.");
  }
}

void close_again(Procedure& procedure) {
  const auto expected = node_names_in(procedure.params());
  std::set<std::string> opened;
  std::map<std::string, NodeNames> reserved;
  for (const auto& cluster : first_seen(procedure)) {
    for (const auto& node : cluster.nodes)
      if (expected.contains(node.name) && awaits_opening(node, procedure.params())) opened.insert(node.name);
    for (const auto& reservation : closing_reservations(cluster, procedure.params()))
      reserved.emplace(reservation.name, reservation.nodes);
  }
  const Cluster now = read_cluster(procedure);
  restore_partitions(procedure, now, "UP");
  for (const auto& [name, nodes] : reserved) set_reservation(procedure, now, {name, nodes});
  Words open;
  for (const auto& node : now.nodes)
    if (opened.contains(node.name) && !node.out_of_service()) open.push_back(node.name);
  drain_nodes(procedure, open, procedure.params().text("resume_reason"));
  name_remaining_jobs(procedure, now);
}

}  // namespace

Kind slurm_ready_kind() {
  return {
      .name = "slurm.ready",
      .summary = "Opens the new cluster's partitions, and proves that every expected node takes jobs",
      .effect = Effect::idempotent,
      .params = {{.name = "nodes",
                  .type = ParamType::hosts,
                  .help = "the nodes expected; Slurm knows each by its inventory name, or its variable slurm_name",
                  .required = true},
                 partitions_param(),
                 {.name = "gpus", .type = ParamType::integer, .help = "GPUs that Slurm must count on each node"},
                 {.name = "resume_reason",
                  .help = "nodes drained with this reason are resumed; any other reason is a fault",
                  .fallback = kDrainReason},
                 wait_param("how long nodes get to register", "5m")},
      .metrics = {{.name = "ready_nodes", .better = Better::higher, .help = "nodes that take jobs"}},
      .tested_against = "real Slurm 22.05",
      .next = follow<open_cluster>,
      .undo = follow<close_again>,
      .programs = [](const Params&) { return Names{"squeue", "sinfo", "scontrol"}; },
  };
}

}  // namespace migrate::steps
