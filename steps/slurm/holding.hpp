#pragma once

#include "steps/common/procedure.hpp"
#include "steps/slurm/job.hpp"

namespace migrate::steps::slurm {

// slurmd refuses to launch a job in the same second in which it was told to kill the job's last run, and then has the
// job cancelled. Slurm guards against that by making a requeued job wait for two minutes, of which this is enough.
inline constexpr Duration kAfterRevocation = std::chrono::seconds(2);

// Holds the queued ones among `jobs`, which are lines of the latest listing.
void hold_queued(Procedure& procedure, const Jobs& jobs);

// Slurm refuses to requeue a job that has --no-requeue, and that cannot be changed once the job has ended.
void allow_requeue(Procedure& procedure, const Jobs& jobs, const Jobs& queue);

// Takes the jobs off their nodes and leaves them in the queue, held, where Slurm does not forget them. Fails when that
// takes longer than `wait`. Gives those that cannot be kept: Slurm has forgotten them, or they ended with --no-requeue.
Jobs hold_jobs(Procedure& procedure, const Jobs& jobs, Jobs queue, Duration wait);

// The user who owns them all, for list_jobs(); empty when they have several.
std::string owner_of(const Jobs& jobs);

}  // namespace migrate::steps::slurm
