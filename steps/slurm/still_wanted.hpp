#pragma once

#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job.hpp"
#include "steps/slurm/job_record.hpp"

namespace migrate::steps::slurm {

// The recorded jobs, less the queued jobs and tasks that have since been cancelled by a person or have run. The
// conditions that named those are settled as Slurm would settle them. A job that was running always stays, since its
// checkpoint is all that is left of it.
std::vector<JobRecord> still_wanted(Procedure& procedure, const std::vector<JobRecord>& records, const Jobs& queue);

}  // namespace migrate::steps::slurm
