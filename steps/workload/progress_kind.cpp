#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/workload/log_params.hpp"
#include "steps/workload/progress.hpp"

namespace migrate::steps {
namespace {

using namespace training;

TrainingLog await_training(Procedure& procedure) {
  const Params& params = procedure.params();
  const LogPlace place = log_place(params);
  const LogReader reader = procedure.need(log_reader(params), "Correct the step's parameters.");
  const Time deadline = procedure.now() + params.duration("wait");
  while (true) {
    const auto excerpt = procedure.need(excerpt_of_end(procedure, place, reader), kMakeLogReadable);
    TrainingLog log = read_training_log(excerpt.text, reader);
    if (log.shows_training() || log.divergence) return log;
    if (!procedure.wait_until(deadline)) procedure.fail(why_no_steps(place, excerpt), kNameTheLog);
  }
}

void record_progress(Procedure& procedure) {
  const TrainingLog log = await_training(procedure);
  if (log.divergence && !log.recovered)
    procedure.fail("the job has diverged before its move: " + *log.divergence,
                   "Tell its owner: a checkpoint saved now would be worthless.");
  if (log.divergence) procedure.report(Severity::warning, *log.divergence + ", though later losses are sound");
  const Progress progress = progress_of(log);
  const Missing unlogged{"the log does not show it"};
  procedure.measure("last_step", log.steps.empty() ? unlogged : Reading(static_cast<double>(log.steps.back().number)));
  procedure.measure("loss", log.losses.empty() ? unlogged : Reading(last_loss(log.losses)));
  procedure.measure("step_time_s", or_missing(progress.step_time, unlogged.reason));
  procedure.measure("record", to_record(progress));
}

std::vector<ParamSpec> params() {
  auto specs = job_log_params();
  specs.push_back({.name = "wait", .type = ParamType::duration, .help = "for a first logged step", .fallback = "5m"});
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
      .check = check_reader,
      .programs = log_programs,
  };
}

}  // namespace migrate::steps
