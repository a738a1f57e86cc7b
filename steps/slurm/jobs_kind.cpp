#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/slurm/departure.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/job_trainer.hpp"
#include "steps/slurm/log_pattern.hpp"
#include "steps/workload/task_log.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

Selection selection_of(const Params& params) {
  const std::string& state = params.text("state");
  return {.ids = params.list("job_id"),
          .names = params.list("job"),
          .users = params.list("user"),
          .accounts = params.list("account"),
          .partitions = params.list("partition"),
          .activity = state == "any"       ? Activity::any
                      : state == "running" ? Activity::running
                                           : Activity::queued,
          .with_dependents = params.flag("dependents")};
}

std::string criteria_of(const Params& params) {
  Words criteria;
  for (const char* name : {"job", "job_id", "user", "account", "partition"})
    if (!params.list(name).empty()) criteria.push_back(fmt::format("{}: {}", name, first_few(params.list(name))));
  return criteria.empty() ? "" : fmt::format(" with {}", join(criteria, "; "));
}

// A name or an id that matches nothing is a job that would silently stay behind.
void require_each_named_job(Procedure& procedure, const Queue& queue) {
  Selection all = selection_of(procedure.params());
  all.with_dependents = false;
  for (const auto list : {&Selection::names, &Selection::ids}) {
    for (const auto& wanted : all.*list) {
      Selection one = all;
      one.*list = {wanted};
      if (select_jobs(queue, one).selected.empty())
        procedure.report(Severity::error, fmt::format("job {} is not among those that match", wanted),
                         "See with squeue whether it has ended, and take it off the list if so.");
    }
  }
  procedure.stop_if_failed();
}

void check_count(Procedure& procedure, const Queue& queue, const Names& selected) {
  const Params& params = procedure.params();
  if (selected.size() > 1 && params.flag("single")) {
    Words found;
    for (const auto& id : selected) found.push_back(id + " of " + entries_of(queue, whole_id_in(id)).front().user);
    procedure.fail(fmt::format("there are {} jobs{}: {}", selected.size(), criteria_of(params), first_few(found)),
                   "Say which one by its id, or by its user.");
  }
  if (params.flag("allow_empty")) return;
  if (selected.empty())
    procedure.fail(
        fmt::format("no job{} is {}", criteria_of(params),
                    params.text("state") == "any" ? "running or queued" : params.text("state")),
        "Check with squeue. Other users' jobs may be hidden without `sudo: true`. If there is none to move, take it "
        "off the list.");
  require_each_named_job(procedure, queue);
}

void warn_of_rest_of_script(Procedure& procedure, const JobRecord& record, const std::string& trainer,
                            const std::vector<trainers::Profile>& profiles) {
  const auto profile = std::ranges::find(profiles, trainer, &trainers::Profile::name);
  if (!record.running || record.after_training.empty() || profile == profiles.end() || !profile->signal ||
      profile->afterwards != trainers::Afterwards::quits)
    return;
  procedure.report(Severity::warning,
                   fmt::format("{} quits when it is asked to save, and its batch script then runs {}", record.label(),
                               excerpt_of(first_few(record.after_training))),
                   "If that must not run yet, move the job with `save: periodic`.");
}

// Gives the job as an item of a list.
Value measure_job(Procedure& procedure, const JobDescription& job, const std::vector<trainers::Profile>& profiles) {
  const JobRecord& record = job.record;
  Value item = Value::Map{{"id", record.id}};
  const auto measure = [&](const char* metric, const std::string& text, const char* why_not = "Slurm gives none") {
    item.set(metric, text.empty() ? Value() : Value(text));
    procedure.measure(metric, text.empty() ? Reading(Missing{why_not}) : Reading(text), record.id);
  };
  measure("job_id", record.id);
  measure("name", record.name);
  measure("state", job.state);
  measure("user", record.owner.name);
  for (const char* option : {"account", "qos", "partition"}) measure(option, value_of(record.options(), option));
  procedure.measure("nodes", static_cast<double>(job.nodes), record.id);
  procedure.measure("cpus", static_cast<double>(job.cpus), record.id);
  procedure.measure("gpus", static_cast<double>(job.gpus), record.id);
  measure("workdir", record.workdir);
  measure("script", record.script_path, "it was not submitted from a file");
  measure("image", join(record.images, ","), "it names no container image");
  const bool one_runs = !record.running_tasks.empty();
  const LogFiles logs = log_files(record, {.job = record.whole_id(),
                                           .own = one_runs ? job.own_id : "",
                                           .task = one_runs ? record.running_tasks.front() : ""});
  measure("log", record.is_interactive() ? "" : logs.output, "it is interactive");
  measure("error_log", record.is_interactive() ? "" : logs.errors, "it is interactive");
  training::FilesByTask task_logs;
  for (const auto& [task, own_id] : job.task_ids) {
    if (!has(record.running_tasks, task)) continue;
    const LogFiles files = log_files(record, {.job = record.whole_id(), .own = own_id, .task = task});
    task_logs[task] = {files.output, files.errors};
  }
  measure("task_logs", training::to_text(task_logs));
  const auto trainer = trainer_of(job, profiles);
  if (trainer) warn_of_rest_of_script(procedure, record, trainer->trainer, profiles);
  measure("trainer", trainer ? trainer->trainer : "", "neither its script nor its processes tell");
  measure("checkpoint_folder", trainer ? trainer->folder.value_or("") : "",
          "neither its script nor its processes tell");
  return item;
}

std::string summary_of(const JobDescription& job) {
  const JobRecord& record = job.record;
  std::string text = fmt::format("{} of {} is {}: {}, {}", record.label(), record.owner.name, job.state,
                                 count_of(static_cast<std::size_t>(job.nodes), "node"),
                                 count_of(static_cast<std::size_t>(job.gpus), "GPU"));
  if (record.is_array()) text += " for each of the tasks " + value_of(record.options(), "array");
  if (record.components.size() > 1) text += " in " + count_of(record.components.size(), "component");
  if (!record.dependency.text().empty()) text += "; it waits for " + record.dependency.text();
  return text + (record.dependent ? ", and comes along" : "");
}

void find_jobs(Procedure& procedure) {
  const auto profiles =
      procedure.need(trainers::all_profiles(procedure.params().value("trainers")), "Mend `trainers`.");
  Queue queue = read_queue(procedure);
  if (procedure.params().flag("skip_moved"))
    std::erase_if(queue, [](const QueueEntry& entry) { return has_departed(entry); });
  const SelectedJobs chosen = select_jobs(queue, selection_of(procedure.params()));
  check_count(procedure, queue, chosen.selected);

  std::vector<JobRecord> records;
  Names ids;
  Value::List items;
  double running = 0;
  for (const auto& job : describe_jobs(procedure, chosen)) {
    if (has_ended(job.state)) procedure.fail(job.record.label() + " ended while it was read", "Run the step again.");
    if (!job.record.dependent) items.push_back(measure_job(procedure, job, profiles));
    procedure.report(Severity::note, summary_of(job));
    running += job.record.running ? 1 : 0;
    records.push_back(job.record);
    ids.push_back(job.record.id);
  }
  procedure.measure("count", static_cast<double>(chosen.selected.size()));
  procedure.measure("running", running);
  procedure.measure("queued", static_cast<double>(records.size()) - running);
  procedure.measure("job_ids", join(ids, ","));
  procedure.measure("record", to_text(records));
  procedure.measure("jobs", to_json(std::move(items)));
}

std::optional<Error> check(const Params& params) {
  static const Pattern job_id(R"(\A\d+([_+]\d+)?\z)");
  for (const auto& id : params.list("job_id"))
    if (!job_id.found_in(id)) return Error{fmt::format("'{}' is not a job's id, such as 12, or 12_3 for a task", id)};
  return trainers::check_trainers(params);
}

ParamSpec criterion(std::string name, std::string help) {
  return {.name = std::move(name), .type = ParamType::list, .help = std::move(help)};
}

}  // namespace

Kind slurm_jobs_kind() {
  return {
      .name = "slurm.jobs",
      .summary = "Finds running and queued jobs, and records all that it takes to submit them again",
      .params =
          {criterion("job", "only jobs of these names"),
           criterion("job_id", "only these jobs; 12_3 is one task of an array"),
           criterion("user", "only these users' jobs"),
           criterion("account", "only jobs of these accounts"),
           criterion("partition", "only jobs in these partitions"),
           {.name = "state",
            .help = "a suspended job counts as running",
            .fallback = "any",
            .choices = {"any", "running", "queued"}},
           {.name = "dependents",
            .type = ParamType::flag,
            .help = "also record the queued jobs that wait for those",
            .fallback = true},
           {.name = "skip_moved",
            .type = ParamType::flag,
            .help = "leave out the jobs that slurm.depart has marked",
            .fallback = false},
           {.name = "single", .type = ParamType::flag, .help = "fail when several jobs match", .fallback = false},
           {.name = "allow_empty", .type = ParamType::flag, .help = "pass when a job is not found", .fallback = false},
           trainers::trainers_param()},
      .metrics = {{.name = "count", .help = "the jobs that match, less those that only come along"},
                  {.name = "running", .help = "of the recorded jobs"},
                  {.name = "queued", .help = "of the recorded jobs"},
                  {.name = "job_ids", .help = "of the recorded jobs, with commas between"},
                  {.name = "record", .help = "the jobs as JSON, for site.identity and slurm.submit"},
                  {.name = "jobs",
                   .help = "those that match, for `for_each`: maps of `id` and the metrics below that are text",
                   .is_list = true},
                  {.name = "job_id", .help = "for each job that matches, as are the metrics below"},
                  {.name = "name", .help = "its name"},
                  {.name = "state", .help = "such as RUNNING or PENDING"},
                  {.name = "user", .help = "its owner"},
                  {.name = "account", .help = "its account"},
                  {.name = "qos", .help = "its QOS"},
                  {.name = "partition", .help = "its partition"},
                  {.name = "nodes", .help = "in all its components; for one task of an array"},
                  {.name = "cpus", .help = "counted as nodes are"},
                  {.name = "gpus", .help = "counted as nodes are"},
                  {.name = "workdir", .help = "the folder that it starts in"},
                  {.name = "script", .help = "where its batch script was submitted from"},
                  {.name = "image", .help = "its container images, with commas between"},
                  {.name = "log", .help = "its output; that of the first running task of an array"},
                  {.name = "error_log", .help = "its standard error, which may be the same file"},
                  {.name = "task_logs", .help = "both files of each running task of an array, as JSON"},
                  {.name = "trainer", .help = "the profile that fits it, where that can be told"},
                  {.name = "checkpoint_folder", .help = "where it saves, where that can be told"}},
      .tested_against = "real Slurm 22.05 with slurmdbd",
      .next = follow<find_jobs>,
      .check = check,
      .programs = [](const Params&) { return Names{"squeue", "scontrol", "srun", "python3"}; },
  };
}

}  // namespace migrate::steps
