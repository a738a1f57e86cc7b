#pragma once

#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job.hpp"
#include "steps/slurm/job_record.hpp"
#include "steps/slurm/queue_entry.hpp"

// A job that moves stays held on the old cluster, for a rollback. A word in its comment tells it from one that is
// left behind, and tells its owner why it is held.
namespace migrate::steps::slurm {

bool has_departed(const Job& job);
bool has_departed(const QueueEntry& entry);
std::string stop_the_old_copy(const std::string& id, bool is_running);  // a remedy, for one that is no longer held
// `jobs` are lines of the latest listing.
void mark_departed(Procedure& procedure, const Jobs& jobs, const Jobs& queue);
void unmark_departed(Procedure& procedure, const Jobs& jobs, const Jobs& queue);

// What the queue holds of a recorded job and has not ended: its own lines, or those of a job that an undo submitted.
Jobs live_parts(const Jobs& queue, const JobRecord& record);

}  // namespace migrate::steps::slurm
