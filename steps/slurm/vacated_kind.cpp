#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/scheduler/jobs_left.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/departure.hpp"
#include "steps/slurm/job_id.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

bool is_in(const Job& job, const std::vector<Partition>& partitions) {
  return std::ranges::any_of(split(job.partition, ','), [&](std::string_view name) {
    return std::ranges::find(partitions, name, &Partition::name) != partitions.end();
  });
}

// PrivateData hides other people's jobs from squeue without a word, so an empty list would prove nothing.
void refuse_a_partial_view(Procedure& procedure) {
  const std::string config = procedure.run_tool("config", Effect::read, {"scontrol", "show", "config"}, kCheckSlurm);
  const auto setting = [&](std::string_view name) {
    for (const auto line : split_lines(config))
      if (const auto words = split_words(line); words.size() >= 3 && words[0] == name) return std::string(words[2]);
    procedure.fail(fmt::format("scontrol does not show {}", name), kCheckSlurm);
  };
  if (!has(split(setting("PrivateData"), ','), "jobs")) return;
  const std::string account(trim(procedure.run_tool("account", Effect::read, {"id", "-un"}, kCheckSlurm)));
  if (account == "root" || setting("SlurmUser").starts_with(account + "(")) return;
  const std::string level = procedure.run_tool(
      "level", Effect::read, {"sacctmgr", "--noheader", "--parsable2", "show", "user", account, "format=AdminLevel"},
      "PrivateData hides other people's jobs. Give the step `sudo: true`.");
  if (trim(level) != "Operator" && trim(level) != "Administrator")
    procedure.fail(fmt::format("PrivateData hides other people's jobs from {}", account),
                   "Run the step as a Slurm administrator, or with `sudo: true`.");
}

void refuse_moved_jobs_that_may_run(Procedure& procedure, const Cluster& cluster) {
  for (const Job& job : cluster.jobs)
    if (has_departed(job) && job.leads() && !job.ended() && !job.held() && job.state != "COMPLETING")
      procedure.report(Severity::error,
                       fmt::format("{} of {} has moved, but is {} here too", job.label(), job.user, job.state),
                       stop_the_old_copy(job.address(), job.has_started()));
}

JobsLeft jobs_left_in(const Cluster& cluster) {
  JobsLeft left;
  for (const Job& job : cluster.jobs) {
    if (job.ended() || !job.leads() || !is_in(job, cluster.partitions) || has_departed(job)) continue;
    const std::string id = job.whole_id();
    left.try_emplace(id, fmt::format("{} of {} is {}", job_label(id, job.name), job.user, job.state));
  }
  return left;
}

void prove_vacated(Procedure& procedure) {
  const Cluster cluster = read_cluster(procedure);
  refuse_a_partial_view(procedure);
  refuse_moved_jobs_that_may_run(procedure, cluster);
  const JobsLeft left = procedure.params().flag("only_moved") ? JobsLeft{} : jobs_left_in(cluster);
  judge_jobs_left(procedure, left, "Have their owners submit them on the new cluster and cancel them here");
}

}  // namespace

Kind slurm_vacated_kind() {
  return {
      .name = "slurm.vacated",
      .summary = "Proves that no job is left on the old cluster but those that slurm.depart has marked as moved",
      .params = {partitions_param(),
                 abandon_param(),
                 {.name = "only_moved",
                  .type = ParamType::flag,
                  .help = "prove only that the marked jobs are still held",
                  .fallback = false}},
      .metrics = jobs_left_metrics(),
      .tested_against = "real Slurm 22.05 with slurmdbd",
      .next = follow<prove_vacated>,
      .programs = [](const Params&) { return Names{"squeue", "sinfo", "scontrol"}; },
  };
}

}  // namespace migrate::steps
