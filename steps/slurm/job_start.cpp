#include "steps/slurm/job_start.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/scheduler/job_log.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/holding.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/log_pattern.hpp"
#include "steps/slurm/waiting_jobs.hpp"
#include "steps/workload/task_log.hpp"

namespace migrate::steps::slurm {
namespace {

std::string address_of(const NewJob& job, const std::string& task) { return job.id + "_" + task; }

std::string label_of(const NewJob& job, const std::string& task = "") {
  return job_label(task.empty() ? job.id : address_of(job, task), job.record.name);
}

void measure_log_files(Procedure& procedure, const NewJob& job, const LogFiles& logs,
                       const training::FilesByTask& tasks = {}) {
  procedure.measure("task_logs", training::to_text(tasks), job.subject);
  procedure.measure("log", logs.output, job.subject);
  procedure.measure("error_log", logs.errors, job.subject);
}

bool has_failed(const QueueEntry& entry) { return has_ended(entry.state) && entry.state != "COMPLETED"; }

// False when Slurm refuses.
bool scontrol_as_owner(Procedure& procedure, const NewJob& job, const Words& arguments) {
  Words words{"scontrol"};
  append(words, arguments);
  const Effect effect = arguments.front() == "requeuehold" ? Effect::change : Effect::idempotent;
  return static_cast<bool>(
      run_as_owner(procedure, {arguments.front(), effect, job.record.owner.name, words}, "scontrol"));
}

// Keeps a failed task for the next attempt, so that the rest of its array need not start over.
bool keep_failed_task(Procedure& procedure, const NewJob& job, const QueueEntry& entry) {
  return has(job.record.running_tasks, entry.task) &&
         scontrol_as_owner(procedure, job, {"requeuehold", address_of(job, entry.task)});
}

void release(Procedure& procedure, const NewJob& job, const Words& ids, const Words& logs) {
  for (const auto& path : start_held_jobs(procedure, job.record, ids, logs))
    procedure.report(Severity::note,
                     fmt::format("a file had the name of the log of {}, and is now {}", label_of(job), path));
}

// Slurm refuses to requeue a task while it is COMPLETING.
Queue settled_entries(Procedure& procedure, const NewJob& job) {
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  while (true) {
    Queue entries = entries_of(read_queue(procedure, job.record.owner.name, "state"), job.id);
    if (std::ranges::count(entries, "COMPLETING", &QueueEntry::state) == 0 || !procedure.wait_until(deadline))
      return entries;
  }
}

// The job's entries in the queue. Fails the step when any part of it has failed.
Queue living_entries(Procedure& procedure, const NewJob& job) {
  Queue entries = entries_of(read_queue(procedure, job.record.owner.name, "state"), job.id);
  const auto failed = std::ranges::find_if(entries, has_failed);
  if (!entries.empty() && failed == entries.end()) return entries;
  const auto log = log_files(job.record, {.job = job.id}).errors;
  if (entries.empty())
    procedure.fail(label_of(job) + " is gone", fmt::format("Read {}, mend the cause, and retry the step.", log));
  const bool is_over = std::ranges::all_of(entries, has_ended, &QueueEntry::state);
  if (is_over && job.mark) forget_submission(procedure, job.record, *job.mark);
  const bool needs_no_cancel = is_over || keep_failed_task(procedure, job, *failed);
  procedure.fail(fmt::format("{} is {}", failed->label(), failed->state),
                 fmt::format("Read {}, mend the cause, {}and retry the step.",
                             log_files(job.record, {job.id, failed->own_id, failed->task}).errors,
                             needs_no_cancel ? "" : fmt::format("cancel the rest (scancel {}), ", job.id)));
}

// The first step in the log; nothing while it has none. Fails the step when that step is a wrong one.
std::optional<std::int64_t> judge_log(Procedure& procedure, const NewJob& job, const std::string& task,
                                      const LogFiles& logs, bool is_last_look) {
  const std::string label = label_of(job, task);
  const training::LogReader reader = resumed_log_reader(procedure, task);
  const auto log = procedure.need(training::read_log_since(procedure, {logs.all, job.record.owner.name}, {}, reader),
                                  "Make the job's log readable on this host.");
  const auto remedy =
      has(job.record.running_tasks, task)
          ? fmt::format(
                "Stop that task alone (scontrol requeuehold {}), point it at the copied checkpoint, and retry "
                "the step. The others train on.",
                address_of(job, task))
          : fmt::format("Cancel it (scancel {}), point it at the copied checkpoint, and retry the step.", job.id);
  const auto too_early = training::began_too_early(log, reader.saved.step);
  if (log.overflowing && !too_early && !is_last_look) return std::nullopt;
  const bool diverged = log.divergence.has_value();
  if ((too_early || diverged) && !log.steps.empty())
    procedure.measure("first_step", static_cast<double>(log.steps.front().number), job.subject);
  if (too_early) procedure.fail(fmt::format("{} did not resume from its checkpoint: {}", label, *too_early), remedy);
  if (diverged) procedure.fail(fmt::format("{} resumed, but {}", label, *log.divergence), remedy);
  return log.steps.empty() ? std::nullopt : std::optional(log.steps.front().number);
}

[[noreturn]] void fail_without_steps(Procedure& procedure, const std::string& label, const std::string& state,
                                     const LogFiles& logs) {
  procedure.fail(
      fmt::format("{} is {}, but has logged no training step", label, state),
      fmt::format("Read {}. If srun writes elsewhere, give `log`; for a log of another form, `pattern`.", logs.output));
}

// A task that has not started is part of the last entry. An empty `task` is the first.
const QueueEntry& entry_for(const Queue& entries, const std::string& task) {
  const auto found = std::ranges::find(entries, task, &QueueEntry::task);
  return found != entries.end() ? *found : task.empty() ? entries.front() : entries.back();
}

struct Started {
  std::string task;
  LogFiles logs;
  std::optional<std::int64_t> first_step;
};

// Nothing while there is reason to look again.
std::optional<Started> look_at_task(Procedure& procedure, const NewJob& job, const QueueEntry& entry,
                                    const std::string& task, bool is_last_look) {
  const bool is_over = has_ended(entry.state);
  const bool has_started = (entry.state == "RUNNING" || is_over) && (task.empty() || entry.task == task);
  Started started{entry.task, log_files(job.record, {job.id, entry.own_id, entry.task})};
  if (has_started && !procedure.params().has("resumes_from")) return started;
  if (has_started) started.first_step = judge_log(procedure, job, entry.task, started.logs, is_over || is_last_look);
  if (started.first_step) return started;
  if (!is_over && !is_last_look) return std::nullopt;
  if (has_started) fail_without_steps(procedure, entry.label(), entry.state, started.logs);
  procedure.fail(
      fmt::format("{} is still {} ({})", task.empty() ? entry.label() : label_of(job, task), entry.state, entry.reason),
      "It stays queued. Clear the reason, then retry the step, which takes it up again.");
}

}  // namespace

void release_with_fresh_logs(Procedure& procedure, const NewJob& job) {
  release(procedure, job, {job.id}, log_files(job.record, {.job = job.id}).all);
}

void release_running_tasks(Procedure& procedure, const NewJob& job, Submission::Origin origin) {
  const bool is_new = origin == Submission::Origin::now;
  const Queue entries = is_new ? Queue{} : settled_entries(procedure, job);
  Words ids;
  Words logs;
  for (const auto& task : job.record.running_tasks) {
    const auto entry = std::ranges::find_if(
        entries, [&](const QueueEntry& one) { return holds_task(one.task, parse_integer(task).value_or(-1)); });
    const bool is_listed = entry != entries.end();
    if (!is_new &&
        !(is_listed && (is_queued(entry->state) || (has_failed(*entry) && keep_failed_task(procedure, job, *entry)))))
      continue;
    ids.push_back(address_of(job, task));
    append(logs, log_files(job.record, {job.id, is_listed && entry->task == task ? entry->own_id : "", task}).all);
  }
  if (ids.empty()) return;
  // Slurm makes a requeued task wait for two minutes. If it refuses to cut that short, the task only starts later.
  if (!is_new) {
    procedure.wait(kAfterRevocation);
    scontrol_as_owner(procedure, job, {"update", "JobId=" + join(ids, ","), "StartTime=now"});
  }
  release(procedure, job, ids, logs);
}

void release_queued_tasks(Procedure& procedure, const NewJob& job) {
  if (task_count(value_of(job.record.options(), "array")) <= std::ssize(job.record.running_tasks)) return;
  // Slurm complains of any task that has finished, and still releases the others.
  if (scontrol_as_owner(procedure, job, {"release", job.id})) return;
  for (const auto& entry : entries_of(read_queue(procedure, job.record.owner.name, "state"), job.id))
    if (entry.reason == "JobHeldUser")
      procedure.fail(entry.label() + " could not be released", "Retry the step, which leaves the running tasks alone.");
}

bool is_held_by_owner(const Queue& queue, const std::string& id) {
  const Queue entries = entries_of(queue, id);
  return !entries.empty() &&
         std::ranges::all_of(entries, [](const QueueEntry& entry) { return entry.reason == "JobHeldUser"; });
}

void await_start(Procedure& procedure, const NewJob& job) {
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  const Names awaited = job.record.running_tasks.empty() ? Names{""} : job.record.running_tasks;
  // No job logs a step at once, and each look competes with those that are starting.
  if (procedure.params().has("resumes_from"))
    procedure.wait(std::min<Duration>(std::chrono::seconds(1), deadline - procedure.now()));
  std::vector<Started> tasks;
  while (tasks.size() < awaited.size()) {
    const bool is_last_look = procedure.now() >= deadline;
    const Queue entries = living_entries(procedure, job);
    for (std::size_t next = tasks.size(); next < awaited.size(); ++next) {
      auto started = look_at_task(procedure, job, entry_for(entries, awaited[next]), awaited[next], is_last_look);
      if (!started) break;
      tasks.push_back(std::move(*started));
    }
    if (tasks.size() < awaited.size()) procedure.wait_until(deadline);
  }
  training::FilesByTask files;
  for (const Started& one : tasks)
    if (!one.task.empty()) files[one.task] = {one.logs.output, one.logs.errors};
  measure_log_files(procedure, job, tasks.front().logs, files);
  if (const auto earliest = std::ranges::min(tasks, {}, &Started::first_step).first_step)
    procedure.measure("first_step", static_cast<double>(*earliest), job.subject);
}

void measure_logs(Procedure& procedure, const NewJob& job) {
  measure_log_files(procedure, job, log_files(job.record, {.job = job.id}));
}

void judge_completed(Procedure& procedure, const NewJob& job) {
  measure_logs(procedure, job);
  if (!procedure.params().has("resumes_from")) return;
  const LogFiles logs = log_files(job.record, {.job = job.id});
  const auto first_step = judge_log(procedure, job, "", logs, true);
  if (!first_step) fail_without_steps(procedure, label_of(job), "COMPLETED", logs);
  procedure.measure("first_step", static_cast<double>(*first_step), job.subject);
}

Cancelled cancel_jobs(Procedure& procedure, const std::string& user,
                      const std::function<bool(const QueueEntry&)>& is_ours) {
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  Words cancelled;
  while (true) {
    Queue queue = read_queue(procedure, user, "state");
    Words alive;
    for (const auto& entry : queue)
      if (is_ours(entry) && !has_ended(entry.state) && !has(alive, entry.job)) alive.push_back(entry.job);
    if (alive.empty()) return {cancelled, queue};
    Words words{"scancel"};
    std::ranges::copy_if(alive, std::back_inserter(words), [&](const std::string& id) { return !has(cancelled, id); });
    append(cancelled, alive);
    if (words.size() > 1) {
      hold_jobs_waiting_for(procedure, alive);
      procedure.need(run_as_owner(procedure, {"scancel", Effect::idempotent, user, words}, "scancel"), kCheckSlurm);
    } else if (!procedure.wait_until(deadline)) {
      procedure.fail(fmt::format("job {} has not ended", first_few(alive)), "Look at its nodes, then roll back again.");
    }
  }
}

void warn_of_second_run(Procedure& procedure, const std::string& label, const Names& states) {
  const auto completed = std::ranges::count(states, "COMPLETED");
  if (!states.empty() && completed == 0 && !has(states, "CANCELLED")) return;
  const char* end = states.empty()                    ? "has ended here, and Slurm cannot say how"
                    : completed == std::ssize(states) ? "has completed here"
                    : completed > 0                   ? "has completed in part here"
                                                      : "was cancelled here";
  procedure.report(Severity::warning, fmt::format("{} {}, and will run again on the old cluster", label, end),
                   "If that is not wanted, its owner must cancel it there. What it wrote here is not copied back.");
}

}  // namespace migrate::steps::slurm
