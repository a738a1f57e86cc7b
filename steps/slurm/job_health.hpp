#pragma once

#include <string>
#include <string_view>

#include "steps/scheduler/scheduler.hpp"
#include "steps/slurm/queue_entry.hpp"

// What has become of a job that was submitted, however long ago.
namespace migrate::steps::slurm {

struct Health : JobHealth {
  QueueEntry entry;  // by which it is judged: its own, or a later job's. Empty where Slurm cannot say
};

// A job that has ended badly lives on in a later one with its owner, name and folder, as in a chain of resubmissions.
// An array is as well as its worst task.
Health health_of(Procedure& procedure, const std::string& job_id);
std::vector<Health> health_of_each(Procedure& procedure, const Names& job_ids);

// The latest job in the accounting that was submitted with that word in its comment; empty when there is none.
std::string accounted_job_with(Procedure& procedure, const std::string& word);

struct Accounted {
  Queue entries;
  std::string first_submitted;  // as sacct's --starttime takes it
};

// From sacct's lines of JobID, State, User, Submit, JobName and WorkDir, with the unit separator between them.
Accounted parse_accounting(std::string_view text);

}  // namespace migrate::steps::slurm
