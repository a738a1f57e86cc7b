#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job_record.hpp"
#include "steps/slurm/queue_entry.hpp"

// Submits recorded jobs as their owners, at most once each. Nothing here reads the step's parameters.
namespace migrate::steps::slurm {

struct NotSubmitted {
  std::string message;
  std::string remedy;
};

// For an undo: submits the job again on its own cluster, where it appends to its log; of an array, only `tasks` where
// they are given. It points the jobs that wait for it, and those of `others` that did, at the new job, and gives that
// job's id at once.
Result<std::string, NotSubmitted> submit_again(Procedure& procedure, JobRecord record, const Words& tasks,
                                               const std::vector<JobRecord>& others);
// Whether an undo has done that for the whole job, however long ago.
bool was_submitted_again(Procedure& procedure, const JobRecord& record);

// A word in the new job's comment, by which any later attempt finds it.
struct Mark {
  std::string word;
  bool is_on(const QueueEntry& entry) const;
};

Mark mark_of_move(const std::string& cluster, const std::string& job_id);
bool was_moved_here(const QueueEntry& entry);

struct Submission {
  enum class Origin { now, earlier, completed };  // completed: earlier, and it has run to its end
  std::string id;
  Origin origin = Origin::now;
  std::string replaces;  // the id of an earlier submission, which had failed
};

struct Receipt {
  std::string id;  // empty where there is none
  Names states;    // of its parts, by the accounting
};

// The newest job of `user` with that mark, or nothing when there is none or it has failed.
std::optional<Submission> find_submission(const Queue& queue, const Mark& mark, const std::string& user);

// `queue` is what Slurm has now. A job that has failed is submitted anew; one whose fate is unknown fails the step.
Submission submit_once(Procedure& procedure, const JobRecord& record, const Mark& mark, const Queue& queue);

// Renames any files that have the names of `logs`, and releases the held jobs or tasks. Gives the files' new names.
Words start_held_jobs(Procedure& procedure, const JobRecord& record, const Words& ids, const Words& logs);

// Lets the job be submitted anew, once its submission has been cancelled or has failed. Gives its receipt.
Receipt forget_submission(Procedure& procedure, const JobRecord& record, const Mark& mark);
// The submission that has a receipt, unless it has failed or the accounting does not know it.
std::optional<Submission> recall_submission(Procedure& procedure, const JobRecord& record, const Mark& mark);

// Why `sbatch --test-only` refuses the job; empty when it does not.
std::string refusal_of(Procedure& procedure, const JobRecord& record);

}  // namespace migrate::steps::slurm
