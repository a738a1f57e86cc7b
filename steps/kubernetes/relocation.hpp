#pragma once

#include <vector>

#include "steps/kubernetes/job_record.hpp"
#include "steps/scheduler/site_mapping.hpp"

// A recorded job as the new cluster will get it.
namespace migrate::steps::kubernetes {

struct MovedJob {
  JobRecord record;
  JobKind kind;
  Value manifest;

  JobId id() const { return {namespace_of(manifest), kind.name, name_of(manifest)}; }
};

Result<MovedJob> relocated(const JobRecord& record, const Params& params);
std::vector<MovedJob> moved_jobs(Procedure& procedure);  // all of `record`
SiteMapping mapping_of(Procedure& procedure);

// `record`, and what changes a job on its way.
std::vector<ParamSpec> relocation_params(bool is_record_required);
std::optional<Error> check_relocation_params(const Params& params);

// Creates the job, and reads it back.
Job create_job(Procedure& procedure, const JobId& id, const Value& manifest);

}  // namespace migrate::steps::kubernetes
