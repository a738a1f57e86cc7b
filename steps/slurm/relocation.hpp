#pragma once

#include <string>
#include <vector>

#include "steps/framework/params.hpp"
#include "steps/scheduler/site_mapping.hpp"
#include "steps/slurm/job_record.hpp"

// Turns the record of a job on the old cluster into what is submitted on the new one.
namespace migrate::steps::slurm {

struct MovedJob {
  JobRecord before;
  JobRecord after;
  Names given_variables;  // set by the step; their values may be secrets, and are never shown
};

struct Relocation {
  SiteMapping mapping;
  std::vector<MovedJob> jobs;
};

// `mapping`, `copied` and `environment`. The kind itself declares `record`, `user` and submission_params().
std::vector<ParamSpec> relocation_params();
Result<Relocation> read_relocation(const Params& params);

JobRecord mapped(JobRecord job, const SiteMapping& mapping);

// What the move changes, one change a line. Empty when it changes nothing.
Names differences(const MovedJob& job);
// What its owner should know before the job is stopped.
Names cautions(const MovedJob& job, const SiteMapping& mapping);

}  // namespace migrate::steps::slurm
