#include "steps/slurm/revival.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/reopen_nodes.sh.hpp"
#include "steps/slurm/successor.hpp"

namespace migrate::steps::slurm {
namespace {

void set_aside_jobs_that_cannot_start(Procedure& procedure, const StoppedJobs& stopped, Restarted& restarted) {
  const auto is_pending = [](const ExpectedTraining& one) { return one.job.state == "PENDING"; };
  if (restarted.failures.empty() && std::ranges::none_of(restarted.expected, is_pending)) return;
  const Cluster cluster = read_cluster(procedure);
  const auto is_closed_out = [&](const Job& before) { return cluster.closed_by_drain(nodes_of(procedure, before)); };

  // Not an array's task: the undo of slurm.drain would take one that has quit to have finished.
  std::erase_if(restarted.failures, [&](const NotTraining& failure) {
    if (!failure.job.task().empty() || !is_closed_out(failure.job)) return false;
    procedure.report(Severity::warning, fmt::format("{} is not queued again: {}", failure.job.label(), failure.why),
                     "The undo of slurm.drain reopens the cluster, and then fails unless the job trains.");
    return true;
  });
  std::erase_if(restarted.expected, [&](const ExpectedTraining& one) {
    const Job* now = job_or_successor(cluster.jobs, one.earlier, stopped.queue);
    if (now == nullptr || !now->queued()) return false;
    if (is_closed_out(one.earlier)) {
      procedure.report(Severity::warning,
                       fmt::format("{} is queued again, but slurm.drain keeps its nodes closed", now->label()),
                       "The undo of that step lets it start, and proves that it trains.");
      return true;
    }
    if (!cluster.partitions_are_closed_to(*now)) return false;
    restarted.failures.push_back(
        {.job = *now,
         .why = fmt::format("it is queued, but its partition {} starts no jobs", now->partition),
         .remedy = "Open the partition, then roll back again with --retry-failed."});
    return true;
  });
}

// Jobs come back side by side, so the reservations are read and rewritten on the host, under a lock.
void reopen_nodes_of(Procedure& procedure, const std::vector<ExpectedTraining>& expected) {
  NodeNames nodes;
  for (const ExpectedTraining& one : expected)
    if (one.job.state == "PENDING") nodes.merge(nodes_of(procedure, one.earlier));
  if (nodes.empty()) return;
  std::vector<ExpectedTraining> released = expected;
  const Jobs queue = list_jobs(procedure);
  for (ExpectedTraining& one : released)
    if (const Job* now = find_job(queue, one.job)) one.job = *now;
  put_first_in_the_queue(procedure, released, queue);
  const Words words{"sh",       "-ec", std::string(embedded::steps_slurm_reopen_nodes_sh), "sh", kReservationPrefix,
                    fold(nodes)};
  procedure.run_tool("reopen", Effect::idempotent, words, kCheckSlurm);
}

// Leaves in `failures` the jobs for which there is no proof.
Restarted restart_and_prove(Procedure& procedure, const StoppedJobs& stopped) {
  Restarted restarted = restart_jobs(procedure, stopped);
  if (procedure.params().flag("reopen_nodes")) reopen_nodes_of(procedure, restarted.expected);
  set_aside_jobs_that_cannot_start(procedure, stopped, restarted);
  append(restarted.failures, await_training(procedure, restarted.expected));
  return restarted;
}

// A job that acted on the signal only now has not failed to restart: it has yet to be restarted.
bool left_late(const NotTraining& failure, const StoppedJobs& stopped) {
  const Job* before = find_job(stopped.jobs, failure.job);
  return failure.left_its_nodes && before != nullptr && failure.job.running() && failure.job.same_run_as(*before);
}

// The jobs that were queued when the step held them, and are held still. One that has ended loses no work, so it is
// named and fails nothing.
Jobs still_held(Procedure& procedure, const StoppedJobs& stopped, const Jobs& queue) {
  Jobs queued = stopped.dependents;
  std::ranges::copy_if(stopped.jobs, std::back_inserter(queued), [](const Job& job) { return !job.has_started(); });
  Jobs held;
  Words ended;
  for (const Job& before : queued) {
    const Job* now = job_or_successor(queue, before, stopped.queue);
    if (now == nullptr || now->ended()) {
      ended.push_back(fmt::format("{} of {} is {}", before.label(), before.user, now == nullptr ? "gone" : now->state));
    } else if (now->held() && !before.held() && (now->whole_id() == before.whole_id() || was_submitted_by_undo(*now))) {
      held.push_back(*now);
    }
  }
  if (!ended.empty())
    procedure.report(Severity::warning, fmt::format("of the queued jobs that were held, {}", first_few(ended)),
                     "Their owners must submit again any that are still wanted.");
  return held;
}

void forbid_requeue_again(Procedure& procedure, const StoppedJobs& stopped, const Jobs& queue) {
  Jobs changed;
  for (const Job& job : stopped.jobs)
    for (const Job& before : with_components(stopped.queue, job))
      if (const Job* now = find_job(queue, before); now != nullptr && now->may_requeue && !before.may_requeue)
        changed.push_back(*now);
  update_jobs(procedure, changed, "Requeue=0");
}

}  // namespace

void put_first_in_the_queue(Procedure& procedure, const std::vector<ExpectedTraining>& expected, const Jobs& queue) {
  Jobs returning;
  for (const auto& one : expected)
    if (one.job.queued()) append(returning, with_components(queue, one.job));
  std::int64_t highest = 0;
  for (const Job& job : queue)
    if (job.queued() && find_job(returning, job) == nullptr) highest = std::max(highest, job.priority.value_or(0));
  std::erase_if(returning, [&](const Job& job) { return job.priority.value_or(0) > highest; });
  update_jobs(procedure, returning, fmt::format("Priority={}", highest + 1));
}

ParamSpec reopen_nodes_param() {
  return {.name = "reopen_nodes",
          .type = ParamType::flag,
          .help = "the undo takes the job's nodes out of slurm.drain's reservations, so that it trains at once",
          .fallback = false};
}

void revive(Procedure& procedure, const StoppedJobs& stopped) {
  if (stopped.jobs.empty()) return;
  Restarted restarted = restart_and_prove(procedure, stopped);
  if (std::ranges::any_of(restarted.failures, [&](const NotTraining& one) { return left_late(one, stopped); }))
    restarted = restart_and_prove(procedure, stopped);
  report_not_training(procedure, restarted.failures);

  // Only now, or a throttled array's queued tasks could take the places of those that ran.
  const Jobs held = still_held(procedure, stopped, restarted.queue);
  if (!held.empty() && !restarted.failures.empty())
    procedure.report(Severity::warning, "the queued jobs behind it stay held until this step is undone",
                     fmt::format("If you undo it by hand, run `scontrol release {}`.", addresses_of(held)));
  procedure.stop_if_failed();
  control_jobs(procedure, "release", held);
  forbid_requeue_again(procedure, stopped, restarted.queue);
}

}  // namespace migrate::steps::slurm
