#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/holding.hpp"
#include "steps/slurm/job_name.hpp"
#include "steps/slurm/revival.hpp"
#include "steps/slurm/save_request.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

void ask_for_checkpoint(Procedure& procedure) {
  const Params& params = procedure.params();
  auto [plan, queue, chosen, signal, log, savers] = prepare_save(procedure);

  // These would start in its place: a job that quits with exit code 0 even fulfils `afterok`.
  hold_queued(procedure, chosen.queued);
  hold_queued(procedure, chosen.dependents);
  if (signal) {
    allow_requeue(procedure, chosen.running, queue);
    for (const Job& job : send_signal(procedure, *signal))
      procedure.report(Severity::warning,
                       fmt::format("a rank of {} ended or lost its handler just before the signal", job.label()));
  }
  const Time asked = procedure.now();
  await_saves(procedure, plan, savers);

  procedure.measure("job_id", id_for(chosen.all(), queue));
  const bool per_task = !chosen.running.front().task().empty() && checkpoint::is_per_task(params.text("checkpoint"));
  procedure.measure("path", per_task ? params.text("checkpoint") : savers.front().saved.value().path);
  procedure.measure("seconds", seconds_in(procedure.now() - asked));
  // What a job trains after its checkpoint is lost too.
  Time stopped = plan.at == SaveAt::signal ? asked : procedure.now();
  for (const Saver& saver : savers) stopped = std::min(stopped, saver.saved.value().begun);
  procedure.measure("stopped_at", seconds_in(stopped.time_since_epoch()));
  if (plan.afterwards == trainers::Afterwards::goes_on) measure_lost_steps(procedure, plan, log, savers);
}

void bring_back(Procedure& procedure) {
  const Params& params = procedure.params();
  const SavePlan plan = procedure.need(save_plan_of(params), trainers::kMendProfile);
  std::vector<StoppedJobs> all;
  for (const Results& attempt : *procedure.context().forward) {
    if (!ran(procedure, attempt, {"srun-1", "scancel-1", "scontrol-1", "requeuehold-1"})) continue;
    const Jobs queue = procedure.need(parse_jobs(*first_listing(procedure, attempt)), kCheckSlurm);
    const Chosen chosen = procedure.need(choose(queue, job_name_in(params)), "Give the step its earlier `job` again.");
    const auto same = std::ranges::find_if(
        all, [&](const StoppedJobs& one) { return one.jobs.front().whole_id() == chosen.running.front().whole_id(); });
    if (same == all.end()) {
      all.push_back({.jobs = chosen.all(),
                     .dependents = chosen.dependents,
                     .queue = queue,
                     .log = log_source(procedure),
                     .may_yet_leave = plan.leaves_its_nodes()});
      if (plan.afterwards == trainers::Afterwards::waits) all.back().continue_signal = plan.continue_signal;
      continue;
    }
    for (const Job& job : chosen.all()) {
      std::erase_if(same->jobs, [&](const Job& seen) { return seen.address() == job.address(); });
      same->jobs.push_back(job);
    }
  }
  for (const StoppedJobs& stopped : all) revive(procedure, stopped);
}

}  // namespace

Kind slurm_checkpoint_kind() {
  std::vector<ParamSpec> params = save_params();
  params.push_back(reopen_nodes_param());
  return {
      .name = "slurm.checkpoint",
      .summary = "Has a running job save, waits for a complete checkpoint, and keeps the job ready for a rollback",
      .effect = Effect::change,
      .params = params,
      .metrics =
          {{.name = "job_id", .help = "the job that saved"},
           {.name = "path", .help = "the checkpoint; for an array, the pattern with %a"},
           {.name = "seconds", .unit = "s", .better = Better::lower, .help = "from the signal until it had settled"},
           {.name = "stopped_at", .unit = "s", .help = "when it took the last step that is kept, counted from 1970"},
           {.name = "lost_steps",
            .better = Better::lower,
            .help = "for a job that trains on: the steps that it logged after the checkpoint"}},
      .tested_against = "real Slurm 22.05 and PyTorch jobs",
      .next = follow<ask_for_checkpoint>,
      .undo = follow<bring_back>,
      .check = check_save_params,
      .programs = save_programs,
  };
}

}  // namespace migrate::steps
