#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "steps/slurm/sbatch_options.hpp"

namespace migrate::steps::slurm {

// One paragraph of `scontrol show job`: a job, a component, a task, or all the queued tasks of an array.
class JobDetails {
 public:
  explicit JobDetails(std::string_view paragraph);

  std::string operator[](std::string_view key) const;  // empty where Slurm has no value: "(null)", "N/A"
  std::int64_t number(std::string_view key) const;     // the digits that the value starts with, else 0
  std::int64_t gpus() const;

 private:
  std::map<std::string, std::string, std::less<>> fields_;
};

// In the order of components and tasks.
Result<std::vector<JobDetails>> parse_job_details(std::string_view text);

// The options that ask for what the job now has, after `scontrol update` and the cluster's defaults. They leave out
// its logs, its tasks and its dependency. Times are read and written as seconds since 1970.
Options options_for(const JobDetails& details, std::int64_t now);

}  // namespace migrate::steps::slurm
