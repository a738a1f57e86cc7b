#include <fmt/core.h>

#include <algorithm>

#include "steps/scheduler/job_list.hpp"
#include "steps/slurm/departure.hpp"
#include "steps/slurm/job_choice.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/job_trainer.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

void pick_jobs(Procedure& procedure) {
  const Params& params = procedure.params();
  const auto profiles = procedure.need(trainers::all_profiles(params.value("trainers")), "Mend `trainers`.");
  const Queue queue = read_queue(procedure);
  for (const QueueEntry& entry : queue)
    if (has_departed(entry) && entry.state == "RUNNING")
      procedure.fail(fmt::format("{} of {} has moved, but is RUNNING here too", entry.label(), entry.user),
                     stop_the_old_copy(entry.job, true));
  const JobChoice choice =
      procedure.need(slurm::choose_jobs(queue, params.value("jobs").items(), params.value("only")), kSayWhichJob);
  SelectedJobs selected;
  for (const PickedJob& job : choice.jobs) selected.selected.push_back(job.id);
  std::vector<Told> told;
  for (const JobDescription& job : describe_jobs(procedure, selected))
    told.push_back({.label = fmt::format("{} of {}", job.record.label(), job.record.owner.name),
                    .is_interactive = job.record.is_interactive(),
                    .trainer = trainer_of(job, profiles),
                    .gpus = job.gpus * std::max<std::int64_t>(1, std::ssize(job.record.running_tasks))});
  list_choice(procedure, choice, told, "Check with squeue. Other users' jobs may be hidden without `sudo: true`.");
}

}  // namespace

Kind slurm_select_kind() {
  return {
      .name = "slurm.select",
      .summary = "Picks the running jobs that move by rules, and tells each one's trainer and checkpoint folder",
      .params = choice_params(),
      .metrics = choice_metrics(),
      .tested_against = "real Slurm 22.05 with slurmdbd",
      .next = follow<pick_jobs>,
      .check = check_choice_params,
      .programs = [](const Params&) { return Names{"squeue", "scontrol", "srun", "python3"}; },
  };
}

}  // namespace migrate::steps
