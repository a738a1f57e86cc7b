#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/slurm/cluster.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

std::optional<Job> job_among(const std::vector<Job>& jobs, const Params& params) {
  const auto found = std::ranges::find(jobs, params.text("job_id"), &Job::id);
  return found == jobs.end() ? std::nullopt : std::optional(*found);
}

std::optional<Job> read_job(Procedure& procedure) { return job_among(read_jobs(procedure), procedure.params()); }

void hold(Procedure& procedure) {
  const auto& id = procedure.params().text("job_id");
  auto job = read_job(procedure);
  if (!job)
    procedure.fail(fmt::format("Slurm knows no job {} named {}, so it cannot be kept for a rollback", id,
                               procedure.params().text("job")),
                   "If it quit after saving, `migrate resolve` this step as ok; a rollback then needs it submitted by "
                   "hand.");
  if (job->state == "PENDING") {
    if (!job->held()) scontrol(procedure, {"hold", id});
  } else if (!job->held() && !(job->state == "COMPLETING" && contains(to_lower(job->reason), "held"))) {
    // Slurm refuses to requeue a job that was submitted with --no-requeue.
    if (!job->ended()) scontrol(procedure, {"update", "JobId=" + id, "Requeue=1"});
    procedure.run_tool("requeuehold", Effect::change, {"scontrol", "requeuehold", id}, kCheckSlurm);
  }
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  do {
    job = read_job(procedure);
  } while (job && !job->held() && procedure.wait_until(deadline));
  if (!job || !job->held())
    procedure.fail(
        fmt::format("job {} is {}, not held", id, job ? job->state : "gone"),
        "A job stays COMPLETING while a process or an epilog hangs: look at its nodes, then retry the step.");
  procedure.measure("held", 1.0);
}

void release(Procedure& procedure) {
  const auto& id = procedure.params().text("job_id");
  const bool was_free = std::ranges::any_of(first_seen(procedure), [&](const Cluster& cluster) {
    const auto job = job_among(cluster.jobs, procedure.params());
    return job && !job->held();
  });
  if (!was_free) return;
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  auto job = read_job(procedure);
  while (job && job->state == "COMPLETING" && procedure.wait_until(deadline)) job = read_job(procedure);
  if (!job || job->ended() || job->state == "COMPLETING")
    procedure.fail(fmt::format("job {} is {}, and cannot be released", id, job ? job->state : "gone"),
                   "Submit it again on the old cluster; it resumes from its checkpoint.");
  if (job->held()) scontrol(procedure, {"release", id});
  // A requeued job would otherwise sit out two minutes.
  if (job->held() || job->reason == "BeginTime") scontrol(procedure, {"update", "JobId=" + id, "StartTime=now"});
}

}  // namespace

Kind slurm_hold_kind() {
  return {
      .name = "slurm.hold",
      .summary =
          "Ends a checkpointed job's processes and keeps it in the queue, held, so that a rollback can release it",
      .effect = Effect::change,
      .params = {job_param(),
                 {.name = "job_id", .help = "its id, from slurm.checkpoint", .required = true},
                 wait_param("how long its processes get to end", "10m")},
      .metrics = {{.name = "held", .help = "1 once the job is held and has left its nodes"}},
      .tested_against = "real Slurm 22.05",
      .next = follow<hold>,
      .undo = follow<release>,
  };
}

}  // namespace migrate::steps
