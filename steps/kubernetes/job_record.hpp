#pragma once

#include <string>
#include <vector>

#include "steps/kubernetes/job.hpp"
#include "steps/kubernetes/mounts.hpp"
#include "steps/trainers/recognition.hpp"

// All that it takes to create a job on another cluster. A metric carries it from step to step.
namespace migrate::steps::kubernetes {

struct JobRecord {
  enum class Was { running, queued, paused };  // paused: suspended by its owner
  JobId id;
  Was was = Was::running;
  bool is_stopped = false;  // a step has proven that it cannot run on the old cluster
  Value object;             // without its status
  Value pod;                // one trainer's volumes and mounts
  Mounts mounts;            // as the old cluster's host sees them

  const std::string& uid() const { return uid_of(object); }
};

// `job` has its pods' details.
JobRecord record_of(const Job& job, const Value& claims);
std::string to_text(const std::vector<JobRecord>& records);
Result<std::vector<JobRecord>> parse_records(std::string_view text);
std::vector<JobRecord> records_in(Procedure& procedure);         // from `record`
std::optional<Error> check_record_params(const Params& params);  // that, and job_params()

// Its trainer, and its checkpoints' folder as the step's host sees it, as far as its command line tells.
std::optional<trainers::Recognised> trainer_of(const Job& job, const Value& claims,
                                               const std::vector<trainers::Profile>& profiles);

}  // namespace migrate::steps::kubernetes
