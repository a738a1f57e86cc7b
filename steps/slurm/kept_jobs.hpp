#pragma once

#include <string>
#include <vector>

#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_name.hpp"
#include "steps/slurm/restart.hpp"

// The jobs that slurm.drain lets run, and that its undo answers for.
namespace migrate::steps::slurm {

// An entry of `keep` or `jobs`, laid over `job_defaults`.
struct KeptJob {
  JobName name;
  std::string trainer;
  Words logs;
  std::string log_pattern;
};

std::vector<KeptJob> kept_entries(const Params& params);
// With every component. For the undo, also those that the step kept and whose entries have been removed since.
Jobs kept_jobs(const Procedure& procedure, const Cluster& cluster);

// Records how to submit them again. A job that cannot be recorded gets a warning.
void record_kept_jobs(Procedure& procedure, const Cluster& cluster);

// For the undo: the kept jobs that have been stopped since. Those that have crashed are started again.
// `seen` is what each attempt of the step saw first.
Restarted restart_kept_jobs(Procedure& procedure, const std::vector<Cluster>& seen, const Jobs& queue);

}  // namespace migrate::steps::slurm
