#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/workload/log_params.hpp"
#include "steps/workload/progress.hpp"
#include "steps/workload/task_log.hpp"

namespace migrate::steps {
namespace {

using namespace training;

TrainingLog await_training(const TaskLog& task, Time deadline) {
  Procedure& procedure = task.procedure();
  const LogReader reader = procedure.need(log_reader(task.params()), "Correct the step's parameters.");
  while (true) {
    const auto excerpt = excerpt_of_end(procedure, task.place(), reader);
    if (!excerpt) {
      task.lacks(excerpt.error().message, kMakeLogReadable);
      return {};
    }
    TrainingLog log = read_training_log(excerpt->text, reader);
    const bool shows_any = log.shows_training() || log.divergence;
    if ((!shows_any || log.overflowing) && procedure.wait_until(deadline)) continue;
    if (!shows_any) task.lacks(why_no_steps(task.place(), *excerpt), kNameTheLog);
    return log;
  }
}

Progress measure_progress(const TaskLog& task, const TrainingLog& log) {
  if (log.divergence && !log.recovered)
    task.fail("the job has diverged before its move: " + *log.divergence,
              "Tell its owner: a checkpoint saved now would be worthless.");
  if (log.divergence) task.report(Severity::warning, *log.divergence + ", though later losses are sound");
  Progress progress = progress_of(log);
  const Missing unlogged{"the log does not show it"};
  task.measure("last_step", log.steps.empty() ? unlogged : Reading(static_cast<double>(log.steps.back().number)));
  task.measure("loss", log.losses.empty() ? unlogged : Reading(last_loss(log.losses)));
  task.measure("step_time_s", or_missing(progress.step_time, unlogged.reason));
  return progress;
}

void record_progress(Procedure& procedure) {
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  ProgressByTask record;
  for (const TaskLog& task : task_logs_of(procedure))
    record[task.task()] = measure_progress(task, await_training(task, deadline));
  procedure.measure("record", to_record(record));
}

std::optional<Error> check(const Params& params) {
  if (auto error = check_task_logs(params)) return error;
  return check_reader(params);
}

std::vector<ParamSpec> params() {
  auto specs = job_log_params();
  specs.push_back({.name = "wait", .type = ParamType::duration, .help = "for a first logged step", .fallback = "5m"});
  specs.push_back({.name = "own_log",
                   .type = ParamType::list,
                   .help = "in place of `log`, for a job that logs its steps elsewhere"});
  return specs;
}

}  // namespace

Kind workload_progress_kind() {
  return {
      .name = "workload.progress",
      .summary = "Records a running job's last losses and step time from its log, for workload.resumed to compare",
      .params = params(),
      .metrics = {{.name = "last_step", .help = "the last step in the log"},
                  {.name = "loss", .better = Better::lower, .help = "the median of the last five"},
                  {.name = "step_time_s",
                   .unit = "s",
                   .better = Better::lower,
                   .help = "the median of the last hundred logged steps"},
                  {.name = "record", .help = "all of it, for the parameter `before` of workload.resumed"}},
      .tested_against = "real HuggingFace and Lightning jobs on CPUs; real Megatron, NeMo and torchtitan logs",
      .next = follow<record_progress>,
      .check = check,
      .programs = log_programs,
  };
}

}  // namespace migrate::steps
