#pragma once

#include <functional>
#include <optional>
#include <string>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job_record.hpp"
#include "steps/slurm/resubmission.hpp"

// What slurm.submit does with a job once it is in the queue.
namespace migrate::steps::slurm {

struct NewJob {
  JobRecord record;  // as it was submitted
  std::string id;
  std::optional<Mark> mark;  // where it has a receipt
  std::string subject;       // of its measurements; empty for the host
};

// Releases a job that was submitted held, once no earlier file has the name of one of its logs.
void release_with_fresh_logs(Procedure& procedure, const NewJob& job);
// The same for an array, in two parts: under a limit such as %2, the queued tasks could take the places of those that
// were running. The first also starts again any of those that has failed or been held since an earlier attempt.
void release_running_tasks(Procedure& procedure, const NewJob& job, Submission::Origin origin);
void release_queued_tasks(Procedure& procedure, const NewJob& job);
bool is_held_by_owner(const Queue& queue, const std::string& id);

// Waits until the job runs: of an array, each task that ran before, or else the first. With `resumes_from`, it then
// waits for each to log a step, and judges that.
void await_start(Procedure& procedure, const NewJob& job);
// For a job that is not waited for. One that has completed is judged as above.
void measure_logs(Procedure& procedure, const NewJob& job);
void judge_completed(Procedure& procedure, const NewJob& job);

struct Cancelled {
  Names ids;
  Queue queue;  // that user's, afterwards
};

// Cancels the jobs that `is_ours` picks among that user's, and waits until they have ended. It first holds the jobs
// that wait for them.
Cancelled cancel_jobs(Procedure& procedure, const std::string& user,
                      const std::function<bool(const QueueEntry&)>& is_ours);

// For a job that a rollback gives back to the old cluster: says so if it had come to an end here, other than by
// failing. `states` are those of its parts before the rollback.
void warn_of_second_run(Procedure& procedure, const std::string& label, const Names& states);

}  // namespace migrate::steps::slurm
