#include <fmt/core.h>

#include "steps/kubernetes/job_record.hpp"
#include "steps/scheduler/job_list.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

void pick_jobs(Procedure& procedure) {
  const Params& params = procedure.params();
  const auto profiles = procedure.need(trainers::all_profiles(params.value("trainers")), "Mend `trainers`.");
  Candidates candidates;
  for (const Job& job : list_jobs(procedure)) {
    const bool is_running = job.state() == Job::State::running;
    if (is_running && job.has_mark(kMovedMark))
      procedure.fail(job.label() + " has moved, but runs here too", kStopTheOldCopy);
    if (is_running) candidates.running.push_back(job.facts());
    if (job.has_mark(kMovedMark)) candidates.moved.push_back(job.facts());
  }
  const JobChoice choice =
      procedure.need(choose_jobs(candidates, params.value("jobs").items(), params.value("only")), kSayWhichJob);
  std::vector<JobId> ids;
  ids.reserve(choice.jobs.size());
  for (const PickedJob& job : choice.jobs) ids.push_back(procedure.need(parse_job_id(job.id), kCheckKubectl));
  std::vector<Told> told;
  for (const auto& job : read_jobs(procedure, ids)) {
    if (!job) procedure.fail(ids.at(told.size()).text() + " was deleted while it was read", "Run the step again.");
    told.push_back(
        {.label = job->label(), .trainer = trainer_of(*job, params.value("claims"), profiles), .gpus = job->gpus()});
  }
  list_choice(procedure, choice, told, "Check with kubectl which jobs have a running pod.");
}

std::optional<Error> check(const Params& params) {
  if (auto error = check_job_params(params)) return error;
  return check_choice_params(params);
}

}  // namespace

Kind kubernetes_select_kind() {
  std::vector<ParamSpec> params = job_params(choice_params());
  params.push_back(claims_param());
  return {.name = "kubernetes.select",
          .summary = "Picks the running jobs that move by rules, and tells each one's trainer and checkpoint folder",
          .params = params,
          .metrics = choice_metrics(),
          .tested_against = kTestedAgainst,
          .next = follow<pick_jobs>,
          .check = check,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
