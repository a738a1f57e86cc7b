#pragma once

#include <optional>
#include <string>

#include "steps/framework/params.hpp"
#include "steps/slurm/job.hpp"

namespace migrate::steps::slurm {

// How a step names a job. What is empty matches any.
struct JobName {
  std::string name;
  std::string id;  // 12 is also a whole array or heterogeneous job; 12_3 is one task; several may have commas between
  std::string user;

  bool matches(const Job& job) const;
  std::string text() const;  // "job 12 named llama of ana"
};

JobName job_name_in(const Params& params);  // from `job`, `job_id` and `user`
std::optional<Error> check_job_id(const Params& params);

// The matching jobs and tasks. A heterogeneous job stands there as its first component, whichever one matched.
Jobs jobs_named(const Jobs& queue, const JobName& wanted);

// The id that selects just these jobs, which belong to one whole: the whole's own, unless that has other live tasks.
std::string id_for(const Jobs& jobs, const Jobs& queue);

// The queued jobs that Slurm would start, or give up, once one of `jobs` had ended.
Jobs jobs_waiting_for(const Jobs& jobs, const Jobs& queue);

}  // namespace migrate::steps::slurm
