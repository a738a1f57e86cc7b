#pragma once

#include <string>
#include <string_view>

#include "steps/slurm/job_record.hpp"

namespace migrate::steps::slurm {

// What the % signs in the name of a job's log stand for. An empty one is not known yet.
struct LogFields {
  std::string job;   // %A: an array's own id, else the job's
  std::string own;   // %j: each task of an array has its own
  std::string task;  // %a
  std::string name;  // %x
  std::string user;  // %u
};

// The file that Slurm writes for the pattern of --output or --error, with `*` for what is not known, such as a rank.
std::string log_file(std::string_view pattern, std::string_view workdir, const LogFields& fields);

struct LogFiles {
  std::string output;  // srun's own where it has one, for the training is logged there
  std::string errors;
  Names all;
};

LogFiles log_files(const JobRecord& record, LogFields fields);

}  // namespace migrate::steps::slurm
