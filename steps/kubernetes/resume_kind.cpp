#include <fmt/core.h>

#include <algorithm>

#include "steps/kubernetes/job_start.hpp"
#include "steps/kubernetes/relocation.hpp"
#include "steps/kubernetes/save_plan.hpp"
#include "steps/kubernetes/suspension.hpp"
#include "steps/scheduler/job_log.hpp"
#include "steps/workload/log_params.hpp"
#include "steps/workload/saved_steps.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

Time deadline_of(const Procedure& procedure) { return procedure.now() + procedure.params().duration("wait"); }

// Call it before the job can write: a file may hold the steps of an earlier run.
training::LogMark mark_own_log(Procedure& procedure) {
  const Words files = procedure.params().list("log");
  if (files.empty()) return {};
  return procedure.need(training::mark_log(procedure, {.paths = files}), "Make the job's log readable from this host.");
}

void await_start(Procedure& procedure, const Job& job, const training::LogMark& mark) {
  const Params& params = procedure.params();
  const Starting starting{job, log_place_of(params, job), mark, resumed_log_reader(procedure), deadline_of(procedure)};
  procedure.measure("job_id", job.label(), job.label());
  procedure.measure("user", job.id().space, job.label());
  procedure.measure("log", starting.place.paths.front(), job.label());
  procedure.measure("error_log", starting.place.paths.back(), job.label());
  procedure.measure("task_logs", "{}", job.label());
  if (!params.has("resumes_from")) return await_running(procedure, starting);
  procedure.measure("first_step", static_cast<double>(await_first_step(procedure, starting)), job.label());
}

bool is_copy_of(const Job& job, const MovedJob& moved) {
  return annotation_of(job.object, kOriginMark) == moved.record.uid();
}

// The name is the guard: the server creates it once, whoever asks and however often.
Job create_once(Procedure& procedure, const MovedJob& moved) {
  const auto found = read_job(procedure, moved.id());
  if (found && !is_copy_of(*found, moved))
    procedure.fail(fmt::format("{} has another {} already", procedure.params().text("context"), found->label()),
                   "Delete it if it is left over, and retry the step.");
  if (found && found->health().state != JobHealth::State::dead) return *found;
  if (found && moved.record.was == JobRecord::Was::paused) return *found;
  if (found) delete_job(procedure, *found, deadline_of(procedure));
  return create_job(procedure, moved.id(), merged(moved.manifest, annotating(kOriginMark, moved.record.uid())));
}

void create_recorded(Procedure& procedure) {
  const std::vector<MovedJob> jobs = moved_jobs(procedure);
  for (const MovedJob& moved : jobs)
    if (!moved.record.is_stopped)
      procedure.fail(
          moved.record.id.text() + " may still run on the old cluster",
          "Give the `record` of a kubernetes.suspend or kubernetes.depart step, which prove that it cannot.");
  const training::LogMark mark = mark_own_log(procedure);
  std::vector<Job> awaited;
  Names queued;
  for (const MovedJob& moved : jobs) {
    Job job = create_once(procedure, moved);
    moved.record.was == JobRecord::Was::running ? awaited.push_back(std::move(job)) : queued.push_back(job.label());
  }
  for (const Job& job : awaited) await_start(procedure, job, mark);
  procedure.measure("queued_ids", id_list(queued));
  procedure.measure("submitted", static_cast<double>(jobs.size()));
}

void resume_in_place(Procedure& procedure) {
  const Job job = job_named_by(procedure);
  refuse_moved_job(procedure, job);
  const training::LogMark mark = mark_own_log(procedure);
  if (find_switch(procedure, job).is_off()) {
    await_pods_ended(procedure, job, deadline_of(procedure));
    lift_suspension(procedure, job);
  }
  await_start(procedure, job, mark);
}

void resume(Procedure& procedure) {
  procedure.params().has("record") ? create_recorded(procedure) : resume_in_place(procedure);
}

// Only those that are known to have been created from this record.
void delete_copies(Procedure& procedure) {
  for (const JobRecord& record : records_in(procedure)) {
    // A manifest that cannot be made was never created.
    const auto moved = relocated(record, procedure.params());
    const auto job = moved ? read_job(procedure, moved->id()) : std::nullopt;
    if (!job || !is_copy_of(*job, *moved)) continue;
    if (job->state() == Job::State::succeeded)
      procedure.report(Severity::warning, job->label() + " had completed here, and will do that work again",
                       "Tell its owner, who may delete it on the old cluster.");
    delete_job(procedure, *job, deadline_of(procedure));
  }
}

void suspend_again(Procedure& procedure) {
  const auto has_resumed = [&](const Results& attempt) {
    return attempt.find(procedure.host(), "resume-1") != nullptr;
  };
  if (std::ranges::none_of(*procedure.context().forward, has_resumed)) return;
  const Job job = job_named_by(procedure);
  if (job.has_ended()) return;
  suspend_job(procedure, job, format_time(procedure.now()));
  await_pods_ended(procedure, job, deadline_of(procedure));
}

void take_back(Procedure& procedure) {
  procedure.params().has("record") ? delete_copies(procedure) : suspend_again(procedure);
}

std::optional<Error> check(const Params& params) {
  if (params.has("record") == params.has("job_id"))
    return Error{"give either `record`, to create jobs from another cluster, or `job_id`, to resume one in its own"};
  if (auto error = check_relocation_params(params)) return error;
  if (const auto records = parse_records(params.text("record")); records && records->size() != 1)
    for (const char* name : {"log", "resumes_from"})
      if (params.has(name))
        return Error{fmt::format("'{}' is for one job, and the record has {}", name, records->size())};
  if (auto error = training::check_resumes_from(params)) return error;
  return training::check_reader(params);
}

}  // namespace

Kind kubernetes_resume_kind() {
  std::vector<ParamSpec> params = relocation_params(false);
  append(params,
         {{.name = "job_id", .help = "in place of `record`: a suspended job of this cluster, as NAMESPACE/KIND/NAME"},
          training::resumes_from_param("the first step that the job logs must not be earlier"),
          {.name = "log",
           .type = ParamType::list,
           .help = "files in which the job logs its steps; else its pods' logs are read"},
          trainers::trainer_param(),
          trainers::trainers_param(),
          training::pattern_param(),
          wait_param("how long it gets to start, and to log a step", "30m")});
  return {.name = "kubernetes.resume",
          .summary =
              "Creates a stopped job on the new cluster once, or resumes it in its own, and proves that it went on "
              "from its checkpoint",
          .effect = Effect::change,
          .params = params,
          .metrics = {{.name = "job_id", .help = "the job on this cluster"},
                      {.name = "user", .help = "its namespace"},
                      {.name = "log", .help = "where its steps are logged, for workload.resumed"},
                      {.name = "error_log", .help = "the same, or the last of `log`"},
                      {.name = "task_logs", .help = "none, since Kubernetes has no arrays"},
                      {.name = "first_step", .help = "the first training step that it logged"},
                      {.name = "queued_ids", .help = "the jobs that did not run there, with commas between; or none"},
                      {.name = "submitted", .help = "the jobs that are now here"}},
          .tested_against = kTestedAgainst,
          .next = follow<resume>,
          .undo = follow<take_back>,
          .check = check,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
