#include "steps/slurm/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/sections.hpp"
#include "steps/common/tool.hpp"
#include "steps/slurm/state.sh.hpp"

namespace migrate::steps::slurm {
namespace {

using Rows = std::vector<Words>;

// The fields of a job's line: now, and in a store of the first release.
constexpr std::size_t kJobFields = 20;
constexpr std::size_t kReleasedJobFields = 8;

Result<Rows> read_rows(const Sections& sections, std::string_view name, std::string_view tool,
                       const std::set<std::size_t>& widths) {
  const auto text = sections.output(name, tool);
  if (!text) return text.error();
  Rows rows;
  for (const auto record : split(*text, '\036')) {
    if (trim(record).empty()) continue;
    const auto fields = split(record, '\037');
    if (!widths.contains(fields.size() - 1))
      return Error{fmt::format("{} printed a line that cannot be read: {}", tool, excerpt_of(record, 200))};
    auto& row = rows.emplace_back();
    for (const auto field : fields) row.emplace_back(trim(field));
  }
  return rows;
}

std::string without_null(const std::string& field) { return field == "(null)" || field == "N/A" ? "" : field; }

Job job_from(const Words& row) {
  Job job{.id = row[0],
          .state = row[1],
          .reason = row[2],
          .user = row[3],
          .nodes = row[4],
          .node_count = row[5],
          .comment = row[6],
          .name = row[7]};
  if (row.size() < kJobFields) return job;
  job.listed_id = row[8];
  job.partition = row[9];
  job.priority = parse_integer(row[10]);
  job.restarts = parse_integer(row[11]);
  job.may_requeue = row[12] != "0";
  job.is_batch = row[13] != "0";
  job.dependency = without_null(row[14]);
  job.submitted_from = row[15];
  job.workdir = row[16];
  job.output = without_null(row[17]);
  job.errors = without_null(row[18]);
  job.command = without_null(row[19]);
  return job;
}

Result<std::vector<Partition>> chosen_partitions(const Sections& sections, const Words& wanted) {
  const auto rows = read_rows(sections, "partitions", "sinfo", {3});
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

Result<std::vector<Node>> nodes_in(const Sections& sections, const std::vector<Partition>& partitions) {
  const auto rows = read_rows(sections, "nodes", "sinfo", {4});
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

Result<std::vector<Reservation>> our_reservations(const Sections& sections) {
  std::vector<Reservation> reservations;
  if (sections.find("reservations") == nullptr) return reservations;  // a store of the first release
  const auto text = sections.output("reservations", "scontrol");
  if (!text) return text.error();
  static const Pattern line(R"(^ReservationName=(\S+) .*? Nodes=(\S*) )");
  for (const auto& match : line.search_all(*text)) {
    if (!match[1].starts_with(kReservationPrefix)) continue;
    const auto nodes = expand_nodes(match[2]);
    if (!nodes) return nodes.error();
    reservations.push_back({std::string(match[1]), {nodes->begin(), nodes->end()}});
  }
  return reservations;
}

const CommandResult& list(Procedure& procedure, Variables env) {
  return procedure.run({.key = "state",
                        .script = sectioned(embedded::steps_slurm_state_sh),
                        .env = std::move(env),
                        .timeout = std::chrono::minutes(5),
                        .max_output = std::uint64_t{64} << 20});
}

void run_if_still_possible(Procedure& procedure, Command command) {
  static const Pattern moved_on(
      "already completing or completed|already finished|pending execution|can not be altered now|Invalid job id|"
      "Job is not (running|suspended|pending)|presently disabled");
  const auto output = sole_output(procedure.run(std::move(command)), "scontrol");
  if (!output && !moved_on.found_in(output.error().message)) procedure.fail(output.error().message, kCheckSlurm);
}

}  // namespace

bool Node::out_of_service() const {
  // `inval` has registered with less than it should have, such as a GPU short, and Slurm has drained it.
  return drained() || state.starts_with("down") || state.starts_with("fail") || state.starts_with("inval");
}

bool Node::busy() const {
  static const Pattern states("^(allocated|mixed|completing|draining|failing)");
  return states.found_in(state);
}

const Reservation* Cluster::reservation(const std::string& name) const {
  const auto found = std::ranges::find(reservations, name, &Reservation::name);
  return found == reservations.end() ? nullptr : &*found;
}

bool Cluster::closed_by_drain(const NodeNames& names) const {
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (std::ranges::any_of(reservations, [&](const Reservation& one) { return one.nodes.contains(name); }))
      return true;
    // The first release drained the nodes.
    const auto node = std::ranges::find(nodes, name, &Node::name);
    return node != nodes.end() && node->drained() && node->reason == kDrainReason;
  });
}

bool Cluster::partitions_are_closed_to(const Job& job) const {
  return std::ranges::all_of(split(job.partition, ','), [&](std::string_view name) {
    const auto found = std::ranges::find(partitions, name, &Partition::name);
    return found != partitions.end() && !found->starts_jobs();
  });
}

Result<Jobs> parse_jobs(const CommandResult& result) {
  const auto sections = Sections::read(result, "the survey of Slurm");
  if (!sections) return sections.error();
  const auto rows = read_rows(*sections, "jobs", "squeue", {kJobFields, kReleasedJobFields});
  if (!rows) return rows.error();
  Jobs jobs;
  for (const auto& row : *rows) jobs.push_back(job_from(row));
  return jobs;
}

Result<Cluster> parse_cluster(const CommandResult& result, const Words& partitions) {
  const auto sections = Sections::read(result, "the survey of Slurm");
  if (!sections) return sections.error();
  auto jobs = parse_jobs(result);
  if (!jobs) return jobs.error();
  auto chosen = chosen_partitions(*sections, partitions);
  if (!chosen) return chosen.error();
  auto nodes = nodes_in(*sections, *chosen);
  if (!nodes) return nodes.error();
  auto reservations = our_reservations(*sections);
  if (!reservations) return reservations.error();
  return Cluster{std::move(*jobs), std::move(*chosen), std::move(*nodes), std::move(*reservations)};
}

Cluster read_cluster(Procedure& procedure) {
  const auto& result = list(procedure, {{"WHOLE_CLUSTER", "1"}});
  return procedure.need(parse_cluster(result, procedure.params().list("partitions")), kCheckSlurm);
}

Jobs list_jobs(Procedure& procedure, const std::string& owner) {
  return procedure.need(parse_jobs(list(procedure, {{"JOB_OWNER", owner}})), kCheckSlurm);
}

const CommandResult* first_listing(const Procedure& procedure, const Results& attempt) {
  return attempt.find(procedure.host(), "state-1");
}

std::vector<Cluster> first_seen(const Procedure& procedure) {
  std::vector<Cluster> seen;
  for (const auto& attempt : *procedure.context().forward) {
    const auto* result = first_listing(procedure, attempt);
    if (result == nullptr) continue;
    if (auto cluster = parse_cluster(*result, procedure.params().list("partitions")))
      seen.push_back(std::move(*cluster));
  }
  return seen;
}

std::vector<Jobs> queues_first_seen(const Procedure& procedure) {
  std::vector<Jobs> queues;
  for (const Results& attempt : *procedure.context().forward)
    if (const auto* listing = first_listing(procedure, attempt))
      if (auto queue = parse_jobs(*listing)) queues.push_back(std::move(*queue));
  return queues;
}

NodeNames node_names_in(const Params& params) {
  NodeNames names;
  for (const Host* host : params.hosts("nodes")) names.insert(slurm_name_of(*host));
  return names;
}

NodeNames nodes_of(Procedure& procedure, const Job& job) {
  if (job.nodes.empty()) return {};
  const auto names = procedure.need(expand_nodes(job.nodes), kCheckSlurm);
  return {names.begin(), names.end()};
}

std::string fold(const NodeNames& names) { return fold_nodes({names.begin(), names.end()}); }

Command client_command(std::string key, Effect effect, const Words& words) {
  Command command = tool_command(std::move(key), effect, words);
  command.timeout = std::chrono::minutes(5);
  return command;
}

void scontrol(Procedure& procedure, Words words) {
  words.insert(words.begin(), "scontrol");
  procedure.run_tool("scontrol", Effect::idempotent, words, kCheckSlurm);
}

void scontrol_if_still_possible(Procedure& procedure, Words words) {
  words.insert(words.begin(), "scontrol");
  run_if_still_possible(procedure, client_command("scontrol", Effect::idempotent, words));
}

void control_jobs(Procedure& procedure, const char* verb, const Jobs& jobs) {
  if (!jobs.empty()) scontrol_if_still_possible(procedure, {verb, addresses_of(jobs)});
}

void update_jobs(Procedure& procedure, const Jobs& jobs, const std::string& setting) {
  if (!jobs.empty()) scontrol_if_still_possible(procedure, {"update", "JobId=" + addresses_of(jobs), setting});
}

void requeue_and_hold(Procedure& procedure, const Jobs& jobs) {
  // It stops a job that runs. One that has ended has nothing to lose.
  const Effect effect = std::ranges::all_of(jobs, &Job::ended) ? Effect::idempotent : Effect::change;
  run_if_still_possible(procedure,
                        client_command("requeuehold", effect, {"scontrol", "requeuehold", addresses_of(jobs)}));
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

void set_reservation(Procedure& procedure, const Cluster& now, const Reservation& wanted) {
  const Reservation* present = now.reservation(wanted.name);
  if (wanted.nodes == (present == nullptr ? NodeNames{} : present->nodes)) return;
  const std::string name = "ReservationName=" + wanted.name;
  if (wanted.nodes.empty()) {
    scontrol(procedure, {"delete", name});
  } else if (present != nullptr) {
    scontrol(procedure, {"update", name, "Nodes=" + fold(wanted.nodes)});
  } else {
    // MAINT also keeps out the jobs of other reservations. IGNORE_JOBS lets those that already run go on.
    scontrol(procedure, {"create", "reservation", name, "Nodes=" + fold(wanted.nodes), "StartTime=now",
                         "Duration=infinite", "Users=root", "Flags=MAINT,IGNORE_JOBS"});
  }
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

}  // namespace migrate::steps::slurm
