#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace migrate::steps::slurm {

// One line of squeue: a plain job, one task of an array, or one component of a heterogeneous job.
struct Job {
  std::string id;  // the number alone. One task of every array has the array's own, so give scontrol address() instead.
  std::string state;
  std::string reason;
  std::string user;
  std::string nodes;
  std::string node_count;
  std::string comment;
  std::string name;

  // A store of the first release recorded none of these.
  std::string listed_id;  // as squeue shows it: 12, 12_3 or 12+1
  std::string partition;
  std::optional<std::int64_t> priority;
  std::optional<std::int64_t> restarts;
  bool may_requeue = true;
  bool is_batch = true;
  std::string dependency;
  std::string submitted_from;
  std::string workdir;
  std::string output;  // still with Slurm's %j and the like
  std::string errors;
  std::string command;  // its batch script's path

  bool running() const { return state == "RUNNING"; }
  bool has_started() const { return state != "PENDING"; }
  bool ended() const;
  bool occupies_nodes() const;  // a suspended job does: it keeps its memory
  bool held() const;
  bool queued() const { return state == "PENDING" && !held(); }
  bool same_run_as(const Job& earlier) const;  // it has not been requeued or submitted again since

  std::string whole_id() const;   // of the array or heterogeneous job that it is part of, else its own
  std::string task() const;       // its index in an array; empty for any other job
  std::string component() const;  // its index in a heterogeneous job; empty for any other job
  bool leads() const;             // false for the later components of a heterogeneous job, which follow the first
  std::string address() const;    // names it alone to scontrol and scancel
  std::string label() const;      // "job 12 (llama)"

  // The files that `patterns` name for it, as for sbatch's --output, and those that its batch script writes to.
  std::vector<std::string> logs(std::vector<std::string> patterns) const;
};

using Jobs = std::vector<Job>;

// The same job, task or component in another listing; null when it is not there.
const Job* find_job(const Jobs& queue, const Job& job);
// The job and, when it leads a heterogeneous job, the other components.
Jobs with_components(const Jobs& queue, const Job& job);
std::string addresses_of(const Jobs& jobs);  // with commas between

}  // namespace migrate::steps::slurm
