#include "steps/slurm/save_request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "steps/scheduler/lost_steps.hpp"
#include "steps/slurm/batch_script.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_survey.hpp"

namespace migrate::steps::slurm {
namespace {

Saver watch_checkpoints(Procedure& procedure, const SavePlan& plan, const Job& job) {
  const auto& pattern = procedure.params().text("checkpoint");
  const auto path = job.task().empty() ? pattern : checkpoint::path_of_task(pattern, job.task());
  Saver saver{job, checkpoint::Watch(procedure, path, plan.profile)};
  refuse_stale_checkpoints(procedure, job.label(), saver.watch);
  return saver;
}

void refuse_what_could_be_lost(Procedure& procedure, const SavePlan& plan, const Chosen& chosen) {
  const Job& job = chosen.running.front();
  if (chosen.running.size() > 1 && !checkpoint::is_per_task(procedure.params().text("checkpoint")))
    procedure.fail(fmt::format("job {} is an array with {} running tasks, and `checkpoint` does not tell their "
                               "checkpoints apart",
                               job.whole_id(), chosen.running.size()),
                   "Write %a in `checkpoint` where the task's index goes, as in /ckpt/run-%a/step-*.");
  if (plan.leaves_its_nodes() && !job.is_batch)
    procedure.fail(fmt::format("{} has no batch script, so it could not be started again after it quits", job.label()),
                   "Ask its owner to submit it with sbatch.");
}

// A trainer that quits at the signal looks to its batch script like one that has finished.
void heed_rest_of_script(Procedure& procedure, const JobRecord& record) {
  if (record.after_training.empty() || procedure.params().flag("run_rest_of_script")) return;
  const std::string remedy =
      "`save: periodic` sends no signal, so that does not run. If its owner agrees that it may, set "
      "`run_rest_of_script: true`.";
  const auto removal = std::ranges::find_if(record.after_training, removes_files);
  if (removal != record.after_training.end())
    procedure.fail(fmt::format("{} is left running: once its trainer had quit, its batch script would run {}",
                               record.label(), excerpt_of(*removal)),
                   remedy);
  procedure.report(Severity::warning,
                   fmt::format("once the trainer of {} quits, its batch script goes on as if it had finished: {}",
                               record.label(), excerpt_of(first_few(record.after_training))),
                   remedy);
}

std::string remedy_for(Refusal::Cause cause, const trainers::Profile& profile) {
  if (cause == Refusal::Cause::ambiguous)
    return "Name the ranks' script or program in `processes`, or use `save: periodic`.";
  if (cause == Refusal::Cause::ranks_missing)
    return "If it is still starting, retry the step. If only some ranks need the signal, set `deaf_ranks: skip`.";
  return profile.needs +
         " If its batch script traps the signal, use `deliver: batch`. Without a handler, use `save: periodic`.";
}

SignalPlan plan_or_refuse(Procedure& procedure, const SavePlan& plan, const Jobs& jobs, const Jobs& queue) {
  auto planned = plan_signal(procedure, jobs, queue, plan.signal);
  if (auto* signal = std::get_if<SignalPlan>(&planned)) return std::move(*signal);
  const auto& [job, refusal] = std::get<RefusedJob>(planned);
  const char* what = refusal.cause == Refusal::Cause::no_handler ? "ignores" : "was not sent";
  procedure.fail(fmt::format("{} {} SIG{}, and is left running: {}", job.label(), what, plan.signal, refusal.why),
                 remedy_for(refusal.cause, plan.profile));
}

void require_accepted_loss(Procedure& procedure, const LogSource& log, Saver& saver) {
  steps::require_accepted_loss(procedure, saver.job.label(), saver.watch, log.place_for(saver.job), log.reader);
}

ParamSpec signal_param(std::string name, std::string help) {
  ParamSpec spec{.name = std::move(name), .help = std::move(help)};
  for (const auto& [signal, number] : sendable_signals()) spec.choices.push_back(signal);
  return spec;
}

}  // namespace

Result<Chosen> choose(const Jobs& queue, const JobName& wanted) {
  const Jobs matching = jobs_named(queue, wanted);
  Chosen chosen;
  Words states;
  std::set<std::string> wholes;
  for (const Job& job : matching) {
    states.push_back(fmt::format("job {} is {}", job.address(), job.state));
    if (!job.running()) continue;
    chosen.running.push_back(job);
    wholes.insert(job.whole_id());
  }
  // scancel blocks on a pending or suspended job, so those are never signalled.
  if (wholes.empty())
    return Error{fmt::format("no {} is running{}{}", wanted.text(), states.empty() ? "" : ": ", first_few(states))};
  if (wholes.size() > 1) return Error{fmt::format("more than one {} is running: {}", wanted.text(), first_few(states))};
  for (const Job& job : matching) {
    if (!wholes.contains(job.whole_id())) continue;
    if (job.state == "SUSPENDED")
      return Error{fmt::format("{} is SUSPENDED, so it cannot save with the rest of its array", job.label())};
    if (job.queued()) chosen.queued.push_back(job);
  }
  chosen.dependents = jobs_waiting_for(chosen.all(), queue);
  return chosen;
}

bool ran(const Procedure& procedure, const Results& attempt, std::initializer_list<const char*> keys) {
  return std::ranges::any_of(keys, [&](const char* key) { return attempt.find(procedure.host(), key) != nullptr; });
}

SaveRequest prepare_save(Procedure& procedure) {
  const Params& params = procedure.params();
  const SavePlan plan = procedure.need(save_plan_of(params), trainers::kMendProfile);
  const Jobs queue = list_jobs(procedure);
  const Chosen chosen = procedure.need(choose(queue, job_name_in(params)),
                                       "Check with squeue, and name the job by `job_id` where names repeat. Resume a "
                                       "suspended job first; a job that is not running has nothing to save.");
  refuse_what_could_be_lost(procedure, plan, chosen);

  // An attempt that the first release began has a shorter listing, and may have sent its signal already.
  const bool begun_by_release = chosen.running.front().listed_id.empty();
  const bool sent = begun_by_release && ran(procedure, procedure.context().results, {"srun-1", "scancel-1"});
  std::optional<SignalPlan> signal;
  if (plan.at == SaveAt::signal && !sent) signal = plan_or_refuse(procedure, plan, chosen.running, queue);
  std::vector<JobRecord> records;
  if (chosen.running.front().is_batch && !sent) records = record_jobs(procedure, {chosen.running.front().whole_id()});
  if (signal && plan.afterwards == trainers::Afterwards::quits && !records.empty())
    heed_rest_of_script(procedure, records.front());
  const LogSource log = with_step_logs(log_source(procedure), records, chosen.running.front());
  std::vector<Saver> savers;
  for (const Job& job : chosen.running) savers.push_back(watch_checkpoints(procedure, plan, job));
  if (plan.at == SaveAt::newest)
    for (Saver& saver : savers) require_accepted_loss(procedure, log, saver);
  return {plan, queue, chosen, std::move(signal), log, std::move(savers)};
}

void measure_lost_steps(Procedure& procedure, const SavePlan& plan, const LogSource& log,
                        const std::vector<Saver>& savers) {
  Reading most = 0.0;
  for (const Saver& saver : savers) {
    const auto last_step = last_logged_step(procedure, log.place_for(saver.job), log.reader);
    const auto lost = report_lost_steps(procedure, saver.job.label(), plan.at, last_step, saver.saved.value());
    if (!lost) most = Missing{lost.error().message};
    if (auto* number = std::get_if<double>(&most)) *number = std::max(*number, static_cast<double>(*lost));
  }
  procedure.measure("lost_steps", most);
}

std::optional<Error> check_save_params(const Params& params) {
  if (!params.has("job") && !params.has("job_id")) return Error{"give the job's name in 'job', or its 'job_id'"};
  if (auto error = check_job_id(params)) return error;
  if (auto error = check_delivery(params)) return error;
  if (auto error = check_log_pattern(params)) return error;
  if (auto error = check_accepted_loss(params)) return error;
  const auto plan = save_plan_of(params);
  if (!plan) return plan.error();
  for (const auto& signal : {plan->signal, plan->continue_signal})
    if (!signal.empty() && !sendable_signals().contains(signal))
      return Error{fmt::format("the trainer's signal {} is none that this step can send", signal)};
  return std::nullopt;
}

std::vector<ParamSpec> save_params() {
  std::vector<ParamSpec> specs{
      {.name = "job", .help = "the job's name in Slurm"},
      {.name = "job_id", .help = "or its id: a job, a whole array, or one task such as 12_3"},
      {.name = "user", .help = "its owner, where names repeat"},
      checkpoint::path_param("checkpoint"),
      trainers::trainer_param(),
      trainers::trainers_param(),
      save_param(),
      accept_lost_steps_param(),
      signal_param("signal", "asks the trainer to save; by default the profile's, which for `custom` is USR1"),
      {.name = "after",
       .help = "what the job does once it has saved; by default the profile's, which for `custom` is waits",
       .choices = trainers::afterwards_names()},
      {.name = "run_rest_of_script",
       .type = ParamType::flag,
       .help = "for a trainer that quits: the commands after it in its batch script may run, even if they remove files",
       .fallback = false},
      signal_param("continue_signal", "sent by the undo, to a trainer that waits; by default the profile's, or CONT")};
  append(specs, delivery_params());
  append(specs, {wait_param("how long the checkpoint may take", "30m"), settle_param(), restart_wait_param(),
                 record_param(), log_param(), log_pattern_param()});
  return specs;
}

Names save_programs(const Params& params) {
  return {"squeue", "sinfo",   "scontrol",
          "sbatch", "python3", params.text("deliver") == "handlers" ? "srun" : "scancel"};
}

}  // namespace migrate::steps::slurm
