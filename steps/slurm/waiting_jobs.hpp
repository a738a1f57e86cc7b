#pragma once

#include <string>

#include "steps/common/procedure.hpp"
#include "steps/slurm/queue_entry.hpp"

// Looks after the queued jobs that wait for one which is cancelled or submitted anew, whoever submitted them and when.
namespace migrate::steps::slurm {

// Before the jobs are cancelled, which would set these off.
void hold_jobs_waiting_for(Procedure& procedure, const Names& ids);

struct Replacement {
  Names old_ids;
  std::string id;  // one of those, for a job that was requeued
  Names tasks;     // of an array, where only some run again
};

// Has the jobs in `queue` wait for the new job, also where Slurm has given their condition up.
void point_waiting_jobs(Procedure& procedure, const Queue& queue, const Replacement& replacement);

// Gives a queued job that dependency, unless it has it. A refusal is a warning that names the job.
void set_dependency(Procedure& procedure, const QueueEntry& entry, const Dependency& dependency);

}  // namespace migrate::steps::slurm
