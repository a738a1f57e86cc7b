#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/holding.hpp"
#include "steps/slurm/job_fate.hpp"
#include "steps/slurm/job_name.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/revival.hpp"
#include "steps/slurm/training_proof.hpp"
#include "steps/trainers/profile.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

// An array's ended tasks have finished their work. One that quit at the signal is slurm.checkpoint's to bring back.
Jobs jobs_to_hold(const Jobs& queue, const Params& params) {
  Jobs jobs = jobs_named(queue, job_name_in(params));
  std::erase_if(jobs, [](const Job& job) { return job.held() || (job.ended() && !job.task().empty()); });
  return jobs;
}

void accept_or_refuse_unknown_jobs(Procedure& procedure, const Jobs& queue) {
  const Params& params = procedure.params();
  for (const auto id : split(params.text("job_id"), ',')) {
    const JobName wanted{.name = params.text("job"), .id = std::string(id)};
    if (!jobs_named(queue, wanted).empty()) continue;
    if (!params.flag("allow_gone") || !jobs_named(queue, {.id = wanted.id}).empty())
      procedure.fail(fmt::format("Slurm knows no {}, so it cannot be kept for a rollback", wanted.text()),
                     "If it quit after slurm.checkpoint, whose undo submits it again, set `allow_gone: true`.");
    procedure.report(Severity::warning, fmt::format("{} has ended, and Slurm has forgotten it", wanted.text()),
                     "The undo of slurm.checkpoint submits it again.");
  }
}

void leave_cancelled_jobs(Procedure& procedure, Jobs& jobs, const std::vector<JobRecord>& records) {
  Fates fates(procedure);
  std::erase_if(jobs, [&](const Job& job) {
    if (!job.ended() || !was_cancelled_by_owner(fates, job, &job, records)) return false;
    procedure.report(Severity::warning, fmt::format("{} of {} was cancelled by its owner", job.label(), job.user),
                     "It is not kept for a rollback. Ask them whether it is still to start on the new cluster.");
    return true;
  });
}

void hold(Procedure& procedure) {
  const Params& params = procedure.params();
  const Jobs queue = list_jobs(procedure);
  accept_or_refuse_unknown_jobs(procedure, queue);
  Jobs jobs = jobs_to_hold(queue, params);
  for (const Job& job : jobs)
    if (!job.is_batch)
      procedure.fail(fmt::format("{} has no batch script, so it could not be started again", job.label()),
                     "Ask its owner to end it, and to submit it with sbatch.");
  Names started;
  for (const Job& job : jobs)
    if (job.has_started() && !has(started, job.whole_id())) started.push_back(job.whole_id());
  if (!started.empty()) leave_cancelled_jobs(procedure, jobs, record_jobs(procedure, started));
  for (const Job& lost : hold_jobs(procedure, jobs, queue, params.duration("wait")))
    procedure.report(Severity::warning, fmt::format("{} has ended, and cannot be kept in the queue", lost.label()),
                     "A rollback submits it again.");
  procedure.measure("held", 1.0);
}

void release(Procedure& procedure) {
  StoppedJobs stopped{.log = log_source(procedure)};
  for (const Jobs& queue : queues_first_seen(procedure)) {
    if (stopped.queue.empty()) stopped.queue = queue;
    for (const Job& job : jobs_to_hold(queue, procedure.params()))
      if (job.is_batch && find_job(stopped.jobs, job) == nullptr) stopped.jobs.push_back(job);
  }
  revive(procedure, stopped);
}

std::optional<Error> check(const Params& params) {
  if (auto error = check_job_id(params)) return error;
  if (auto error = check_log_pattern(params)) return error;
  return trainers::check_trainers(params);
}

}  // namespace

Kind slurm_hold_kind() {
  return {
      .name = "slurm.hold",
      .summary =
          "Ends a checkpointed job's processes and keeps it in the queue, held, so that a rollback can release it",
      .effect = Effect::change,
      .params = {{.name = "job_id",
                  .help = "the job, a whole array, or one task such as 12_3; several with commas between",
                  .required = true},
                 {.name = "job", .help = "its name in Slurm, which must then match too"},
                 {.name = "allow_gone",
                  .type = ParamType::flag,
                  .help = "pass when Slurm has forgotten the job, which the undo of slurm.checkpoint submits again",
                  .fallback = false},
                 wait_param("how long its processes get to end", "10m"),
                 restart_wait_param(),
                 reopen_nodes_param(),
                 record_param(),
                 log_param(),
                 log_pattern_param(),
                 trainers::trainer_param(),
                 trainers::trainers_param()},
      .metrics = {{.name = "held", .help = "1 once the job has left its nodes, and cannot start"}},
      .tested_against = "real Slurm 22.05",
      .next = follow<hold>,
      .undo = follow<release>,
      .check = check,
      .programs = [](const Params&) { return Names{"squeue", "sinfo", "scontrol", "sbatch", "python3"}; },
  };
}

}  // namespace migrate::steps
