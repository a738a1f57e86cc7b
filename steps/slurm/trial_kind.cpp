#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/scheduler/job_log.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_health.hpp"
#include "steps/slurm/job_start.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/log_pattern.hpp"
#include "steps/slurm/relocation.hpp"
#include "steps/slurm/submission.hpp"
#include "steps/slurm/trial_job.hpp"
#include "steps/workload/log_params.hpp"
#include "steps/workload/saved_steps.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

JobRecord job_as_it_will_be(Procedure& procedure) {
  const Params& params = procedure.params();
  const auto relocation = procedure.need(read_relocation(params), "Mend the step's parameters.");
  JobRecord job = relocation.jobs.front().after;
  if (params.has("script") && !params.flag("as_owner")) job.owner.name = params.text("user");
  return job;
}

class Trial {
 public:
  explicit Trial(Procedure& procedure)
      : procedure_(procedure),
        params_(procedure.params()),
        real_(job_as_it_will_be(procedure)),
        keeper_(procedure, {params_.text("checkpoints")}, real_.owner.name, real_.workdir),
        mark_{"migrate-trial-" + real_.id} {}

  void run() {
    cancel();
    const auto job = kept_apart(real_, keeper_.folders(), params_.flag("vouched"));
    if (!job)
      return keeper_.leave_untried(real_.label(), job.error().message,
                                   "If its owner is sure that a trial can harm nothing, set `vouched`.");
    keeper_.prepare(real_.label());
    if (const std::string refusal = refusal_of(procedure_, *job); !refusal.empty())
      return keeper_.leave_untried(real_.label(), "Slurm would not start it now: " + excerpt_of(refusal),
                                   "Its nodes must have been commissioned and opened.");
    procedure_.measure("tried", 1.0);
    procedure_.outlive_failure_of([&] { start_and_judge(*job); });
    cancel();
    keeper_.clear(real_.label());
  }

 private:
  void cancel() {
    cancel_jobs(procedure_, real_.owner.name, [&](const QueueEntry& entry) { return mark_.is_on(entry); });
  }

  void start_and_judge(JobRecord record) {
    // So that it ends even if the controller does not come back.
    const auto minutes = std::chrono::ceil<std::chrono::minutes>(2 * params_.duration("wait")).count();
    for (auto& options : record.components) set_option(options, {"time", std::to_string(minutes)});
    const Time submitted = procedure_.now();
    const NewJob job{record, submit_once(procedure_, record, mark_, {}).id};
    await_start(procedure_, job);
    keeper_.note_start(procedure_.now() - submitted);
    compare_trial_loss(procedure_, real_.label(), await_steps(job));
  }

  training::TrainingLog await_steps(const NewJob& job) {
    const training::LogReader reader = resumed_log_reader(procedure_);
    const training::LogPlace place{log_files(job.record, {.job = job.id}).all, job.record.owner.name};
    const Time deadline = procedure_.now() + params_.duration("wait");
    while (true) {
      const Health health = health_of(procedure_, job.id);
      auto log = procedure_.need(training::read_log_since(procedure_, place, {}, reader),
                                 "Make the job's log readable on this host.");
      const std::string read_it = fmt::format("Read {}, mend the cause, and rehearse again.", keeper_.folders().log());
      if (log.divergence && !log.overflowing)
        procedure_.fail(fmt::format("{} resumed, but {}", real_.label(), *log.divergence), read_it);
      if (health.state == Health::State::dead) procedure_.fail("in its trial, " + health.words, read_it);
      if (trial_has_shown_enough(params_, log) || health.state == Health::State::completed ||
          !procedure_.wait_until(deadline))
        return log;
    }
  }

  Procedure& procedure_;
  const Params& params_;
  JobRecord real_;
  TrialKeeper keeper_;
  Mark mark_;
};

void try_job(Procedure& procedure) { Trial(procedure).run(); }

std::optional<Error> check(const Params& params) {
  const auto relocation = read_relocation(params);
  if (!relocation) return relocation.error();
  if (relocation->jobs.empty()) return Error{"'record' holds no job"};
  if (auto error = check_trial_params(params)) return error;
  if (auto error = check_submission(params)) return error;
  if (auto error = training::check_resumes_from(params)) return error;
  return training::check_reader(params);
}

std::vector<ParamSpec> params() {
  using enum ParamType;
  std::vector<ParamSpec> specs{{.name = "record", .help = "the job: `record` of a slurm.jobs step", .required = true},
                               {.name = "user", .help = "as for slurm.submit"},
                               {.name = "as_owner", .type = flag, .help = "as for slurm.submit", .fallback = true},
                               {.name = "log", .help = "as for slurm.submit"},
                               training::resumes_from_param("the first step that the job logs must not be earlier"),
                               trainers::trainer_param(),
                               trainers::trainers_param(),
                               training::pattern_param(),
                               wait_param("how long it gets to start, and again to log its steps", "30m")};
  append(specs, trial_params());
  append(specs, submission_params(false));
  append(specs, relocation_params());
  return specs;
}

std::vector<MetricSpec> metrics() {
  std::vector<MetricSpec> specs = trial_metrics();
  append(specs, {{.name = "log", .help = "where its output went"},
                 {.name = "error_log", .help = "the same file"},
                 {.name = "task_logs", .help = "none, since no array is tried"}});
  return specs;
}

}  // namespace

Kind slurm_trial_kind() {
  return {
      .name = "slurm.trial",
      .summary =
          "Starts a job from a copy of its checkpoint for a few steps, with its writes kept apart, and compares its "
          "loss",
      .effect = Effect::idempotent,
      .params = params(),
      .metrics = metrics(),
      .tested_against = "real Slurm 22.05 with slurmdbd, and PyTorch jobs",
      .next = follow<try_job>,
      .check = check,
      .programs = [](const Params&) { return Names{"sbatch", "squeue", "scancel", "python3"}; },
  };
}

}  // namespace migrate::steps
