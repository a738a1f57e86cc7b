#include "steps/slurm/record_submission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <variant>

#include "base/text.hpp"
#include "steps/slurm/job_start.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/relocation.hpp"

namespace migrate::steps::slurm {
namespace {

using Origin = Submission::Origin;
using Submissions = std::map<std::string, Submission>;  // by the job's id on the old cluster

Mark mark_of(const JobRecord& job) { return mark_of_move(job.cluster, job.id); }

// Each job after those that it waits for, and otherwise as recorded, which keeps a chain of singletons in order.
std::vector<JobRecord> jobs_in_order(Procedure& procedure) {
  std::vector<JobRecord> left;
  for (auto& job : procedure.need(read_relocation(procedure.params()), "Mend the step's parameters.").jobs)
    left.push_back(std::move(job.after));
  std::vector<JobRecord> ordered;
  while (!left.empty()) {
    const auto is_free = [&](const JobRecord& job) {
      return std::ranges::none_of(left,
                                  [&](const JobRecord& other) { return job.dependency.waits_for(other.whole_id()); });
    };
    auto next = std::ranges::find_if(left, is_free);
    if (next == left.end()) next = left.begin();
    ordered.push_back(std::move(*next));
    left.erase(next);
  }
  return ordered;
}

struct Postponed {
  std::string target;  // has not been moved
};
struct NeverRuns {};
using Resolved = std::variant<Dependency, Postponed, NeverRuns>;

// The same dependency in the new cluster's ids. Slurm may have forgotten a job that has completed, so that is settled
// here.
Resolved resolve(const JobRecord& job, const Submissions& submissions, const Queue& queue) {
  Dependency resolved{.any = job.dependency.any};
  for (Condition condition : job.dependency.conditions) {
    if (!condition.job.empty() && !condition.failed) {
      auto target = find_submission(queue, mark_of_move(job.cluster, condition.job), "");
      if (!target && !condition.task.empty())
        target = find_submission(queue, mark_of_move(job.cluster, condition.job + "_" + condition.task), "");
      if (!target && submissions.contains(condition.job)) target = submissions.at(condition.job);
      if (!target) return Postponed{condition.job};
      condition.job = target->id;
      condition.failed = target->origin == Origin::completed && condition.type == "afternotok";
      if (target->origin == Origin::completed && !condition.failed) {
        if (resolved.any) return Dependency{};
        continue;
      }
    }
    resolved.conditions.push_back(std::move(condition));
  }
  return resolved.can_be_met() ? Resolved(resolved) : NeverRuns{};
}

// Names may repeat, but a namesake of the same owner in the same folder is taken to be the same run.
const QueueEntry* twin_of(const JobRecord& job, const Queue& queue) {
  const auto found = std::ranges::find_if(queue, [&](const QueueEntry& entry) {
    return !has_ended(entry.state) && !was_moved_here(entry) && entry.name == job.name &&
           entry.user == job.owner.name && entry.workdir == job.workdir;
  });
  return found == queue.end() ? nullptr : &*found;
}

void refuse_twin(Procedure& procedure, const JobRecord& job, const Queue& queue) {
  const QueueEntry* twin = twin_of(job, queue);
  if (twin != nullptr && !job.dependent && !find_submission(queue, mark_of(job), job.owner.name))
    procedure.fail(fmt::format("{} of {} is already {} on this cluster, in {}", twin->label(), twin->user, twin->state,
                               twin->workdir),
                   "Two runs would write the same checkpoints. Cancel that job, then retry the step.");
}

Submission submit_job(Procedure& procedure, JobRecord record, const Queue& queue) {
  const bool must_resume = !record.dependent && procedure.params().has("resumes_from");
  const bool stays_held = has_option(record.options(), "hold") && !must_resume;
  for (auto& options : record.components) set_option(options, {"hold", std::nullopt});
  const Mark mark = mark_of(record);
  Submission submission = submit_once(procedure, record, mark, queue);
  const NewJob job{record, submission.id, mark};
  procedure.report(Severity::note, fmt::format("{} of {} is job {} here{}{}", record.label(), record.owner.name, job.id,
                                               submission.origin == Origin::now ? "" : ", from an earlier submission",
                                               stays_held ? "; it was held, and stays so" : ""));
  if (!record.running_tasks.empty()) {
    release_running_tasks(procedure, job, submission.origin);
  } else if (!stays_held && (submission.origin == Origin::now || is_held_by_owner(queue, job.id))) {
    release_with_fresh_logs(procedure, job);
  }
  return submission;
}

void follow_job(Procedure& procedure, const NewJob& job, Origin origin) {
  procedure.measure("job_id", job.id, job.subject);
  procedure.measure("user", job.record.owner.name, job.subject);
  if (origin == Origin::completed) return judge_completed(procedure, job);
  if (!job.record.running && !procedure.params().has("resumes_from")) return measure_logs(procedure, job);
  await_start(procedure, job);
  if (!job.record.running_tasks.empty()) release_queued_tasks(procedure, job);
}

// Submits a job that waits for others, unless one of those is absent.
std::optional<Submission> submit_waiting_job(Procedure& procedure, JobRecord job, const Submissions& submissions,
                                             const Queue& queue) {
  const Resolved resolved = resolve(job, submissions, queue);
  if (const auto* dependency = std::get_if<Dependency>(&resolved)) {
    job.dependency = *dependency;
    return submit_job(procedure, job, queue);
  }
  if (const auto earlier = find_submission(queue, mark_of(job), job.owner.name)) return earlier;
  if (const auto* postponed = std::get_if<Postponed>(&resolved)) {
    procedure.report(
        job.dependent ? Severity::warning : Severity::error,
        fmt::format("{} is not submitted: it waits for job {}, which is not here", job.label(), postponed->target),
        "It comes along when that job is moved. Until then it stays in the old cluster's queue.");
  } else {
    procedure.report(Severity::warning,
                     fmt::format("{} is not submitted: its dependency can never be met", job.label()),
                     "Have its owner submit it again if it is still wanted.");
  }
  return std::nullopt;
}

}  // namespace

void submit_record(Procedure& procedure) {
  const auto jobs = jobs_in_order(procedure);
  const bool is_one = std::ranges::count(jobs, false, &JobRecord::dependent) == 1;
  const auto waits = [](const JobRecord& job) { return !job.dependency.conditions.empty(); };
  Submissions submissions;
  const auto follow = [&](const JobRecord& job) {
    const Submission& submission = submissions.at(job.id);
    if (!job.dependent)
      follow_job(procedure, {job, submission.id, mark_of(job), is_one ? "" : job.id}, submission.origin);
  };

  Queue queue = read_queue(procedure);
  for (const auto& job : jobs) refuse_twin(procedure, job, queue);
  for (const auto& job : jobs)
    if (!waits(job)) submissions[job.id] = submit_job(procedure, job, queue);
  for (const auto& job : jobs)
    if (!waits(job)) follow(job);

  // Only now, or a job that failed to resume would set off those that wait for its end.
  if (std::ranges::any_of(jobs, waits)) queue = read_queue(procedure);
  for (const auto& job : jobs) {
    const auto submission = waits(job) ? submit_waiting_job(procedure, job, submissions, queue) : std::nullopt;
    if (!submission) continue;
    submissions[job.id] = *submission;
    follow(job);
  }
  procedure.measure("submitted", static_cast<double>(submissions.size()));
}

// The last first, or cancelling a job would set off those that wait for its end.
void cancel_record(Procedure& procedure) {
  auto jobs = jobs_in_order(procedure);
  std::ranges::reverse(jobs);
  for (const auto& job : jobs) {
    const auto has_submitted = [&](const Results& attempt) {
      return attempt.find(procedure.host(), "submit-" + job.id + "-1") != nullptr;
    };
    const Mark mark = mark_of(job);
    const Queue queue =
        cancel_jobs(procedure, job.owner.name, [&](const QueueEntry& entry) { return mark.is_on(entry); });
    forget_submission(procedure, job, mark);
    const QueueEntry* twin = twin_of(job, queue);
    if (twin != nullptr && std::ranges::any_of(*procedure.context().forward, has_submitted))
      procedure.report(Severity::error,
                       fmt::format("{} of {} is {}, and seems to carry on the job that was submitted here",
                                   twin->label(), twin->user, twin->state),
                       fmt::format("Cancel it (scancel {}), then roll back again.", twin->job));
  }
}

}  // namespace migrate::steps::slurm
