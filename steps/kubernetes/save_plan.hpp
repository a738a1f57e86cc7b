#pragma once

#include <optional>
#include <string>

#include "steps/kubernetes/job.hpp"
#include "steps/scheduler/lost_steps.hpp"

// Kubernetes cannot ask a job to save and leave it running. It ends the pods, and the trainer must save before they
// are killed. So all that could go wrong with that is looked for first.
namespace migrate::steps::kubernetes {

struct Ending {
  std::string signal;
  Duration save_time{0};
  bool is_passed_on = false;  // its owner's word that a shell hands the signal to the trainer
};

// Why the trainer in this pod would not save when the pod is deleted.
std::optional<Finding> why_it_would_not_save(const Value& pod, const Ending& ending);

training::LogPlace log_place_of(const Params& params, const Job& job);  // `log`, or else its pods
Job job_named_by(Procedure& procedure);                                 // `job_id`; fails the step if it is not there

// Changes nothing. Fails the step if the running job could not be saved.
void check_it_can_save(Procedure& procedure, const SaveChoice& plan, const Job& job, checkpoint::Watch& watch);
// Whether it has any, and whether they ignore the signal, is in its code.
void warn_of_loader_workers(Procedure& procedure, const Job& job);

std::vector<ParamSpec> save_params();
std::optional<Error> check_save_params(const Params& params);

}  // namespace migrate::steps::kubernetes
