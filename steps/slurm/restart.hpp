#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job.hpp"
#include "steps/slurm/training_proof.hpp"

// Gets stopped jobs going again, for an undo. It waits for none of them.
namespace migrate::steps::slurm {

// What a step may have stopped. The jobs are as it first saw them.
struct StoppedJobs {
  Jobs jobs;        // those that were on their nodes must train again; those that were queued must be queued again
  Jobs dependents;  // which wait for the first of them
  Jobs queue;       // all the cluster's jobs
  LogSource log;
  std::optional<std::string> continue_signal;  // for a trainer that waits after saving
  bool may_yet_leave = false;                  // it was sent a signal that makes it quit, and may not have acted on it
};

struct Restarted {
  std::vector<ExpectedTraining> expected;  // on their way, and still to be proven
  std::vector<NotTraining> failures;       // could not be started; the jobs are as the step first saw them
  Jobs queue;                              // the latest listing
};

// Resumes, releases, requeues or submits again each job that was on its nodes, whichever it needs. One that its owner
// has cancelled stays so. Those that were queued stay held.
Restarted restart_jobs(Procedure& procedure, const StoppedJobs& stopped);

}  // namespace migrate::steps::slurm
