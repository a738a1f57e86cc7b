#include "base/lists.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/record_submission.hpp"
#include "steps/slurm/relocation.hpp"
#include "steps/slurm/script_submission.hpp"
#include "steps/slurm/submission.hpp"
#include "steps/trainers/profile.hpp"
#include "steps/workload/log_params.hpp"
#include "steps/workload/saved_steps.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

std::optional<Error> check(const Params& params) {
  if (!params.has("record")) {
    if (!params.has("job") || !params.has("script"))
      return Error{"give either `record`, from a slurm.jobs step, or both `job` and `script`"};
    for (const auto& spec : relocation_params())
      if (params.has(spec.name)) return Error{"'" + spec.name + "' applies only to the jobs of a `record`"};
  }
  if (const auto relocation = read_relocation(params); !relocation) return relocation.error();
  if (auto error = check_submission(params)) return error;
  if (auto error = training::check_resumes_from(params)) return error;
  return training::check_reader(params);
}

bool goes_by_record(const Params& params) {
  return params.has("record") && (params.flag("as_owner") || !params.has("script"));
}

void submit(Procedure& procedure) {
  return goes_by_record(procedure.params()) ? submit_record(procedure) : submit_script(procedure);
}

void cancel(Procedure& procedure) {
  return goes_by_record(procedure.params()) ? cancel_record(procedure) : cancel_script(procedure);
}

std::vector<ParamSpec> params() {
  std::vector<ParamSpec> specs{
      {.name = "record",
       .help = "the jobs to submit with their own scripts and options: `record` of a slurm.jobs step"},
      {.name = "job", .help = "the job's name in Slurm; with `record`, its old one unless given"}};
  append(specs, submission_params(false));
  append(specs, relocation_params());
  append(specs,
         {{.name = "user", .help = "submit as this account, through sudo; with `record`, the job's owner unless given"},
          {.name = "as_owner",
           .type = ParamType::flag,
           .help = "false: submit a `script` as if there were no `record`",
           .fallback = true},
          training::resumes_from_param("the first step that the job logs must not be earlier"),
          {.name = "log", .help = "where the training is logged, if srun has its own --output; %j is the job's id"},
          trainers::trainer_param(),
          trainers::trainers_param(),
          training::pattern_param(),
          wait_param("how long it gets to start, and to log a step", "30m")});
  return specs;
}

Names programs(const Params& params) {
  Names names{"sbatch", "squeue", "scancel"};
  if (params.has("record") || params.has("log") || !params.has("script")) append(names, {"scontrol", "python3"});
  if (params.has("resumes_from") && !has(names, "python3")) names.emplace_back("python3");
  return names;
}

}  // namespace

Kind slurm_submit_kind() {
  return {
      .name = "slurm.submit",
      .summary = "Submits a job once, as its owner, and proves from its log that it resumed from its checkpoint",
      .effect = Effect::change,
      .params = params(),
      .metrics = {{.name = "job_id", .help = "the job on this cluster"},
                  {.name = "user", .help = "whom it was submitted as"},
                  {.name = "log", .help = "where its output goes; the file holds only this run"},
                  {.name = "error_log", .help = "its standard error, which may be the same file"},
                  {.name = "task_logs", .help = "both files of each task of an array that was waited for, as JSON"},
                  {.name = "first_step", .help = "the first training step that it logged; of an array, the lowest"},
                  {.name = "queued_ids",
                   .help = "the ids here of the jobs that were queued there, with commas between; or none"},
                  {.name = "submitted", .help = "the jobs that are now here, with those that came along"}},
      .tested_against = "real Slurm 22.05 with slurmdbd, and a PyTorch job",
      .next = follow<submit>,
      .undo = follow<cancel>,
      .check = check,
      .programs = programs,
  };
}

}  // namespace migrate::steps
