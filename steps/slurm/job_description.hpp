#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "steps/slurm/job_record.hpp"

namespace migrate::steps::slurm {

struct JobProcess {
  Names words;
  std::string folder;
};

// A job's record, and what else a list of jobs shows.
struct JobDescription {
  JobRecord record;
  std::string state;
  std::string own_id;                           // of the task or component that speaks for it
  std::map<std::string, std::string> task_ids;  // of an array's running tasks, by their index
  std::int64_t nodes = 0;                       // these three add up components, and count one task of an array
  std::int64_t cpus = 0;
  std::int64_t gpus = 0;
  std::vector<JobProcess> processes;  // on its first node
  std::string imports;                // the `import` lines of the Python files that it names
};

struct JobIdentity {
  std::string cluster;
  std::string id;
  std::string user;
};

// From what describe_job.py printed.
Result<JobDescription> read_job_description(const JobIdentity& identity, std::string_view report);

}  // namespace migrate::steps::slurm
