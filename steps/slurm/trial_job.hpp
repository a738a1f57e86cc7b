#pragma once

#include <string>

#include "steps/scheduler/trial.hpp"
#include "steps/slurm/job_record.hpp"

// Rewrites a job so that a trial of it writes nothing where the job itself will run.
namespace migrate::steps::slurm {

// An error says why that cannot be made safe. `vouched` is its owner's word on what the script does not show.
Result<JobRecord> kept_apart(JobRecord job, const TrialFolders& folders, bool vouched);

}  // namespace migrate::steps::slurm
