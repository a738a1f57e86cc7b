#include "steps/slurm/record_submission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <variant>

#include "steps/slurm/job_health.hpp"
#include "steps/slurm/job_start.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/relocation.hpp"
#include "steps/slurm/submission.hpp"
#include "steps/slurm/waiting_jobs.hpp"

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
struct Stranded {
  std::string why;  // a job that it needs to succeed has failed here
};
struct NeverRuns {};
using Resolved = std::variant<Dependency, Postponed, Stranded, NeverRuns>;

// A job that another waits for, on this cluster.
struct Parent {
  std::string id;
  Health::State state = Health::State::queued;
  std::string words;  // for a dead one
};

// Gives dependencies in the new cluster's ids. Slurm may have forgotten a job that has ended, so a condition on such a
// job is settled here.
class Resolver {
 public:
  Resolver(Procedure& procedure, const Submissions& submissions, const Queue& queue)
      : procedure_(procedure), submissions_(submissions), queue_(queue) {}

  Resolved resolve(const JobRecord& job) {
    Dependency resolved{.any = job.dependency.any};
    std::string failure;
    for (Condition condition : job.dependency.conditions) {
      if (never_run_.contains(condition.job)) condition.failed = true;
      if (!condition.job.empty() && !condition.failed) {
        const auto parent = parent_of(job, condition);
        if (!parent) return Postponed{condition.job};
        condition.job = parent->id;
        const bool is_dead = parent->state == Health::State::dead;
        if (is_dead || parent->state == Health::State::completed) {
          condition.failed = condition.fails_at_end(!is_dead);
          if (!condition.failed && resolved.any) return Dependency{};
          if (!condition.failed) continue;
          if (is_dead) failure = parent->words;
        }
      }
      resolved.conditions.push_back(std::move(condition));
    }
    if (resolved.can_be_met()) return resolved;
    if (!failure.empty()) return Stranded{failure};
    never_run_.insert(job.whole_id());
    return NeverRuns{};
  }

 private:
  std::optional<Parent> parent_of(const JobRecord& job, const Condition& condition) {
    std::vector<Mark> marks{mark_of_move(job.cluster, condition.job)};
    if (!condition.task.empty()) marks.push_back(mark_of_move(job.cluster, condition.job + "_" + condition.task));
    std::optional<Submission> found;
    for (const Mark& mark : marks)
      if (!found) found = find_submission(queue_, mark, "");
    if (!found && submissions_.contains(condition.job)) found = submissions_.at(condition.job);
    if (found)
      return Parent{found->id, found->origin == Origin::completed ? Health::State::completed : Health::State::queued};
    // Until all its parents have departed, an ended one may be left from before a rollback.
    if (!job.departed) return std::nullopt;
    for (const Mark& mark : marks) {
      const auto [known, is_new] = ended_.try_emplace(mark.word);
      if (is_new) known->second = ended_parent(mark);
      if (known->second) return known->second;
    }
    return std::nullopt;
  }

  // Not one that was cancelled, as by a rollback.
  std::optional<Parent> ended_parent(const Mark& mark) {
    const auto listed = std::find_if(queue_.rbegin(), queue_.rend(), [&](const auto& one) { return mark.is_on(one); });
    const std::string id = listed != queue_.rend() ? listed->job : accounted_job_with(procedure_, mark.word);
    if (id.empty()) return std::nullopt;
    const Health health = health_of(procedure_, id);
    if (health.entry.job.empty() || health.entry.state == "CANCELLED") return std::nullopt;
    return Parent{health.entry.job, has_ended(health.entry.state) ? health.state : Health::State::queued, health.words};
  }

  Procedure& procedure_;
  const Submissions& submissions_;
  const Queue& queue_;
  std::map<std::string, std::optional<Parent>> ended_;  // by mark
  std::set<std::string> never_run_;                     // ids on the old cluster
};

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

void report_not_submitted(Procedure& procedure, const JobRecord& job, const Resolved& resolved) {
  const std::string or_give_up =
      "Or have its owner cancel it on the old cluster, and submit it here if they want it; then `migrate redo` the "
      "slurm.depart step.";
  const auto* postponed = std::get_if<Postponed>(&resolved);
  if (const auto* stranded = std::get_if<Stranded>(&resolved)) {
    procedure.report(
        Severity::error,
        fmt::format("{} is not submitted: it waits for the success of a job, and {}", job.label(), stranded->why),
        "Have that job started again, under its name and from its folder, and retry the step. " + or_give_up);
  } else if (postponed == nullptr) {
    procedure.report(Severity::warning,
                     fmt::format("{} is not submitted: its dependency can never be met", job.label()),
                     "Have its owner submit it again if it is still wanted.");
  } else if (job.dependent && !job.departed) {
    procedure.report(
        Severity::warning,
        fmt::format("{} is left for the move of job {}, for which it also waits", job.label(), postponed->target),
        "Until then it stays in the old cluster's queue.");
  } else {
    procedure.report(
        Severity::error,
        fmt::format("{} is not submitted: it waits for job {}, which is not here", job.label(), postponed->target),
        job.departed ? "That job was cancelled here, or Slurm has no account of it. Submit it again with `migrate "
                       "redo`, and retry the step. " +
                           or_give_up
                     : "It comes along when that job is moved. Until then it stays in the old cluster's queue.");
  }
}

// Submits a job that waits for others, unless one of those is absent.
std::optional<Submission> submit_waiting_job(Procedure& procedure, JobRecord job, Resolver& resolver,
                                             const Queue& queue) {
  const Resolved resolved = resolver.resolve(job);
  if (const auto* dependency = std::get_if<Dependency>(&resolved)) {
    job.dependency = *dependency;
    Submission submission = submit_job(procedure, job, queue);
    // What it waits for may have been submitted anew since.
    const Queue entries = entries_of(queue, submission.id);
    if (submission.origin == Origin::earlier && !entries.empty() && is_queued(entries.back().state))
      set_dependency(procedure, entries.back(), *dependency);
    return submission;
  }
  auto earlier = find_submission(queue, mark_of(job), job.owner.name);
  if (!earlier) earlier = recall_submission(procedure, job, mark_of(job));
  if (!earlier) report_not_submitted(procedure, job, resolved);
  return earlier;
}

// The jobs that are not in the record, and that wait for a failed submission of one that is.
void point_other_jobs(Procedure& procedure, const std::vector<JobRecord>& jobs, const Submissions& submissions) {
  for (const JobRecord& job : jobs) {
    const auto submission = submissions.find(job.id);
    if (submission == submissions.end() || submission->second.replaces.empty()) continue;
    point_waiting_jobs(procedure, read_queue(procedure), {{submission->second.replaces}, submission->second.id});
  }
}

// What had become of the job's parts before the undo.
Names states_before(const Receipt& receipt, const Cancelled& cancelled) {
  Names states = states_of(cancelled.queue, receipt.id);
  // Only the accounting remembers all of an array's tasks.
  for (const auto& state : receipt.states)
    if (has_ended(state)) states.push_back(state);
  if (has(cancelled.ids, receipt.id)) {
    std::erase(states, "CANCELLED");
    states.emplace_back("RUNNING");
  }
  return states;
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
  Resolver resolver(procedure, submissions, queue);
  for (const auto& job : jobs) {
    const auto submission = waits(job) ? submit_waiting_job(procedure, job, resolver, queue) : std::nullopt;
    if (!submission) continue;
    submissions[job.id] = *submission;
    follow(job);
  }
  point_other_jobs(procedure, jobs, submissions);
  Names queued;
  for (const auto& job : jobs)
    if (!job.running && submissions.contains(job.id)) queued.push_back(submissions.at(job.id).id);
  procedure.measure("queued_ids", id_list(queued));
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
    const Cancelled cancelled =
        cancel_jobs(procedure, job.owner.name, [&](const QueueEntry& entry) { return mark.is_on(entry); });
    if (const Receipt receipt = forget_submission(procedure, job, mark); !receipt.id.empty())
      warn_of_second_run(procedure, fmt::format("{} of {}", job.label(), job.owner.name),
                         states_before(receipt, cancelled));
    Queue may_run = cancelled.queue;
    std::erase_if(may_run, [](const QueueEntry& entry) {
      return entry.reason.starts_with("JobHeld") || entry.reason == "DependencyNeverSatisfied";
    });
    const QueueEntry* twin = twin_of(job, may_run);
    if (twin != nullptr && std::ranges::any_of(*procedure.context().forward, has_submitted))
      procedure.report(Severity::error,
                       fmt::format("{} of {} is {}, and seems to carry on the job that was submitted here",
                                   twin->label(), twin->user, twin->state),
                       fmt::format("Cancel it (scancel {}), then roll back again.", twin->job));
  }
}

}  // namespace migrate::steps::slurm
