#include "steps/slurm/waiting_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/slurm/job_survey.hpp"

namespace migrate::steps::slurm {
namespace {

void warn_of_stranded_job(Procedure& procedure, const QueueEntry& entry, const std::string& why) {
  procedure.report(Severity::warning, fmt::format("{} of {} may never start: {}", entry.label(), entry.user, why),
                   fmt::format("Its owner can mend that with `scontrol update JobId={} Dependency=...`.", entry.job));
}

}  // namespace

void hold_jobs_waiting_for(Procedure& procedure, const Names& ids) {
  const Queue queue = read_queue(procedure);
  for (const auto& id : dependents_of(queue, ids)) {
    if (has(ids, id)) continue;
    const Queue entries = entries_of(queue, id);
    const QueueEntry& entry = entries.back();
    // As its owner, who can then release it.
    const auto held =
        entry.reason.starts_with("JobHeld")
            ? Result<std::string>(std::string())
            : run_as_owner(procedure, {"hold", Effect::idempotent, entry.user, {"scontrol", "hold", id}}, "scontrol");
    const auto what = fmt::format("{} of {} waits for a job that is being cancelled", entry.label(), entry.user);
    if (held) {
      procedure.report(Severity::warning, what + ", and stays held here",
                       "Its owner must cancel it, and submit it on the old cluster if it is still wanted.");
    } else {
      procedure.report(Severity::error, fmt::format("{}, and could not be held: {}", what, held.error().message),
                       fmt::format("It may start here. Cancel it (scancel {}), then roll back again.", id));
    }
  }
}

void point_waiting_jobs(Procedure& procedure, const Queue& queue, const Replacement& replacement) {
  std::set<std::string> seen{replacement.id};
  for (const QueueEntry& entry : queue) {
    if (!is_queued(entry.state) || !seen.insert(entry.job).second) continue;
    Dependency dependency = entry.dependency;
    for (Condition& condition : dependency.conditions) {
      const bool runs_again =
          condition.task.empty() || replacement.tasks.empty() || has(replacement.tasks, condition.task);
      if (!has(replacement.old_ids, condition.job) || !runs_again) continue;
      condition.job = replacement.id;
      condition.failed = false;
    }
    if (dependency == entry.dependency) continue;
    if (dependency.can_be_met()) {
      set_dependency(procedure, entry, dependency);
    } else {
      warn_of_stranded_job(
          procedure, entry,
          fmt::format("it should now wait for job {}, but another of its conditions has failed", replacement.id));
    }
  }
}

void set_dependency(Procedure& procedure, const QueueEntry& entry, const Dependency& dependency) {
  if (entry.dependency.can_be_met() && entry.dependency.text() == dependency.text()) return;
  const Words words{"scontrol", "update", "JobId=" + entry.job, "Dependency=" + dependency.text()};
  const auto done = run_as_owner(procedure, {"repoint", Effect::idempotent, entry.user, words}, "scontrol");
  if (!done) return warn_of_stranded_job(procedure, entry, done.error().message);
  procedure.report(Severity::note, fmt::format("{} of {} now waits for {}", entry.label(), entry.user,
                                               dependency.conditions.empty() ? "no job" : dependency.text()));
}

}  // namespace migrate::steps::slurm
