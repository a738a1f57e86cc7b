#include "steps/slurm/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/sections.hpp"
#include "steps/slurm/state.sh.hpp"

namespace migrate::steps::slurm {
namespace {

using Rows = std::vector<Words>;

Result<Rows> read_rows(const Sections& sections, std::string_view name, std::string_view tool, std::size_t width) {
  const auto text = sections.output(name, tool);
  if (!text) return text.error();
  Rows rows;
  for (const auto record : split(*text, '\036')) {
    if (trim(record).empty()) continue;
    const auto fields = split(record, '\037');
    if (fields.size() != width + 1)
      return Error{fmt::format("{} printed a line that cannot be read: {}", tool, excerpt_of(record, 200))};
    auto& row = rows.emplace_back();
    for (const auto field : fields) row.emplace_back(trim(field));
  }
  return rows;
}

Result<std::vector<Partition>> chosen_partitions(const Sections& sections, const Words& wanted) {
  const auto rows = read_rows(sections, "partitions", "sinfo", 3);
  if (!rows) return rows.error();
  static const std::map<std::string, std::string> states{
      {"up", "UP"}, {"down", "DOWN"}, {"drain", "DRAIN"}, {"inact", "INACTIVE"}, {"inactive", "INACTIVE"}};
  std::vector<Partition> partitions;
  Words known;
  for (const auto& row : *rows) {
    known.push_back(row[0]);
    if (!wanted.empty() && !has(wanted, row[0])) continue;
    const auto nodes = row[2].empty() ? Result<Words>(Words{}) : expand_nodes(row[2]);
    if (!nodes) return nodes.error();
    if (!states.contains(row[1])) return Error{fmt::format("partition {} has the unknown state {}", row[0], row[1])};
    partitions.push_back({row[0], states.at(row[1]), *nodes});
  }
  if (known.empty()) return Error{"sinfo lists no partition"};
  for (const auto& name : wanted)
    if (!has(known, name))
      return Error{fmt::format("there is no partition {}; sinfo lists {}", name, first_few(known))};
  return partitions;
}

Result<std::vector<Node>> nodes_of(const Sections& sections, const std::vector<Partition>& partitions) {
  const auto rows = read_rows(sections, "nodes", "sinfo", 4);
  if (!rows) return rows.error();
  std::set<std::string> left;
  for (const auto& partition : partitions) left.insert(partition.nodes.begin(), partition.nodes.end());
  if (left.empty()) return Error{"the partitions have no nodes"};
  std::vector<Node> nodes;
  for (const auto& row : *rows)
    if (left.erase(row[0]) > 0) nodes.push_back({row[0], row[1], row[2], row[3]});
  if (!left.empty()) return Error{fmt::format("sinfo gave no state for {}", fold_nodes({left.begin(), left.end()}))};
  return nodes;
}

Result<Cluster> parse_cluster(const CommandResult& result, const Params& params) {
  const auto sections = Sections::read(result, "the survey of Slurm");
  if (!sections) return sections.error();
  const auto jobs = read_rows(*sections, "jobs", "squeue", 8);
  if (!jobs) return jobs.error();
  Cluster cluster;
  for (const auto& row : *jobs)
    cluster.jobs.push_back({row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7]});
  if (params.has("job")) {
    std::erase_if(cluster.jobs, [&](const Job& job) { return job.name != params.text("job"); });
    return cluster;
  }
  auto partitions = chosen_partitions(*sections, params.list("partitions"));
  if (!partitions) return partitions.error();
  auto nodes = nodes_of(*sections, *partitions);
  if (!nodes) return nodes.error();
  cluster.partitions = std::move(*partitions);
  cluster.nodes = std::move(*nodes);
  return cluster;
}

}  // namespace

bool Job::ended() const {
  static const std::set<std::string> states{"COMPLETED",     "FAILED",    "CANCELLED", "TIMEOUT", "NODE_FAIL",
                                            "OUT_OF_MEMORY", "PREEMPTED", "BOOT_FAIL", "DEADLINE"};
  return states.contains(state);
}

bool Job::occupies_nodes() const { return !ended() && state != "PENDING" && !held(); }

bool Job::held() const {
  if (state == "REQUEUE_HOLD" || state == "SPECIAL_EXIT") return true;
  return state == "PENDING" && contains(to_lower(reason), "held");
}

std::string Job::label() const { return fmt::format("job {} ({})", id, printable(name)); }

Cluster read_cluster(Procedure& procedure) {
  const auto& result = procedure.run(
      {.key = "state",
       .script = sectioned(embedded::steps_slurm_state_sh),
       .env = {{"JOB_NAME", procedure.params().text("job")}, {"JOB_USER", procedure.params().text("user")}},
       .timeout = std::chrono::minutes(5)});
  return procedure.need(parse_cluster(result, procedure.params()), kCheckSlurm);
}

std::vector<Job> read_jobs(Procedure& procedure) { return read_cluster(procedure).jobs; }

std::vector<Cluster> first_seen(const Procedure& procedure) {
  std::vector<Cluster> seen;
  for (const auto& attempt : *procedure.context().forward) {
    const auto* result = attempt.find(procedure.host(), "state-1");
    if (result == nullptr) continue;
    if (auto cluster = parse_cluster(*result, procedure.params())) seen.push_back(std::move(*cluster));
  }
  return seen;
}

void scontrol(Procedure& procedure, Words words) {
  words.insert(words.begin(), "scontrol");
  procedure.run_tool("scontrol", Effect::idempotent, words, kCheckSlurm);
}

void set_partition(Procedure& procedure, const std::string& name, const std::string& state) {
  scontrol(procedure, {"update", "PartitionName=" + name, "State=" + state});
}

void drain_nodes(Procedure& procedure, const std::vector<std::string>& names, const std::string& reason) {
  if (!names.empty())
    scontrol(procedure, {"update", "NodeName=" + fold_nodes(names), "State=DRAIN", "Reason=" + reason});
}

void resume_nodes(Procedure& procedure, const std::vector<std::string>& names) {
  if (!names.empty()) scontrol(procedure, {"update", "NodeName=" + fold_nodes(names), "State=RESUME"});
}

void restore_partitions(Procedure& procedure, const Cluster& now, const std::string& state) {
  std::map<std::string, std::string> before;
  for (const auto& cluster : first_seen(procedure))
    for (const auto& partition : cluster.partitions)
      if (partition.state != state) before.emplace(partition.name, partition.state);
  for (const auto& partition : now.partitions)
    if (partition.state == state && before.contains(partition.name))
      set_partition(procedure, partition.name, before[partition.name]);
}

ParamSpec partitions_param() {
  return {.name = "partitions", .type = ParamType::list, .help = "Slurm partitions; all of them unless given"};
}

ParamSpec job_param() { return {.name = "job", .help = "the job's name in Slurm", .required = true}; }

ParamSpec wait_param(std::string help, const char* fallback) {
  return {.name = "wait", .type = ParamType::duration, .help = std::move(help), .fallback = fallback};
}

}  // namespace migrate::steps::slurm
