#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "steps/slurm/dependency.hpp"

namespace migrate::steps::slurm {

// One line of squeue: a job, a component of one, a task of an array, or all of an array's queued tasks.
struct QueueEntry {
  std::string job;     // the id of the whole job
  std::string own_id;  // each task and component has its own
  std::string task;    // "3"; "[4-9]" for those that are queued; empty unless it is an array
  std::string state;
  std::string reason;
  std::string user;
  std::string name;
  std::string comment;
  std::string account;
  std::string partitions;
  std::string workdir;
  Dependency dependency;

  std::string label() const;  // "job 12_3 (llama)"
};

using Queue = std::vector<QueueEntry>;

bool has_ended(std::string_view state);
bool is_queued(std::string_view state);    // it has no nodes: pending, or held after a requeue
bool is_on_nodes(std::string_view state);  // neither of those

// What job_queue.sh printed, in the order of submission.
Result<Queue> parse_queue(std::string_view text);
Queue entries_of(const Queue& queue, std::string_view job);
std::vector<std::string> states_of(const Queue& queue, std::string_view job);  // of its entries

}  // namespace migrate::steps::slurm
