#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/scheduler/save_choice.hpp"
#include "steps/slurm/job.hpp"
#include "steps/trainers/profile.hpp"

// Waits for a job's checkpoint, and keeps the job where an undo can find it meanwhile.
namespace migrate::steps::slurm {

// The trainer's profile with the step's own parameters laid over it.
struct SavePlan : SaveChoice {
  trainers::Afterwards afterwards = trainers::Afterwards::goes_on;
  std::string continue_signal;

  bool leaves_its_nodes() const {
    return afterwards == trainers::Afterwards::quits || afterwards == trainers::Afterwards::requeues;
  }
};

Result<SavePlan> save_plan_of(const Params& params);

// A running job or array task, and its checkpoints.
struct Saver {
  Job job;
  checkpoint::Watch watch;
  std::optional<checkpoint::Complete> saved;  // once it has settled
};

// Gives every saver its `saved`, or fails. A job that would train on is left suspended, so that it cannot save again
// while this checkpoint is verified. One that has left its nodes is held in the queue before Slurm forgets it.
void await_saves(Procedure& procedure, const SavePlan& plan, std::vector<Saver>& savers);

}  // namespace migrate::steps::slurm
