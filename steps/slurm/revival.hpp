#pragma once

#include <optional>
#include <string>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job.hpp"

// The undo of slurm.checkpoint and slurm.hold.
namespace migrate::steps::slurm {

// What a step may have stopped. The jobs are as it first saw them.
struct StoppedJobs {
  Jobs jobs;        // those that were on their nodes must train again; those that were queued must be queued again
  Jobs dependents;  // which the step held
  Jobs queue;       // all the cluster's jobs
  std::optional<std::string> continue_signal;  // for a trainer that waits after saving
  bool may_yet_leave = false;                  // it was sent a signal that makes it quit, and may not have acted on it
};

// Resumes, releases, requeues or submits again, whichever each job needs, and proves that it trains. Where slurm.drain
// still keeps the job's nodes closed, the proof is left to that step's undo.
void revive(Procedure& procedure, const StoppedJobs& stopped);

// The job in a later listing, or the one that an undo has submitted in its place; null when there is neither.
const Job* job_or_successor(const Jobs& queue, const Job& job);

}  // namespace migrate::steps::slurm
