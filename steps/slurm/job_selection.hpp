#pragma once

#include <string>
#include <vector>

#include "base/lists.hpp"
#include "steps/slurm/queue_entry.hpp"

namespace migrate::steps::slurm {

enum class Activity { any, running, queued };

// A job must match one value of each list that is not empty.
struct Selection {
  Names ids;
  Names names;
  Names users;
  Names accounts;
  Names partitions;
  Activity activity = Activity::any;
  bool with_dependents = true;
};

struct SelectedJobs {
  Names selected;    // ids: "12" for a whole job, "12_3" where that task was asked for
  Names dependents;  // queued jobs that wait for those, directly or not; even where they match the selection too
};

// Among the jobs that have not ended.
SelectedJobs select_jobs(const Queue& queue, const Selection& selection);
Names dependents_of(const Queue& queue, const Names& ids);

}  // namespace migrate::steps::slurm
