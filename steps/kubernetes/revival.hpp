#pragma once

#include "steps/kubernetes/job_record.hpp"

// Has a job that migrate stopped run again on its own cluster.
namespace migrate::steps::kubernetes {

// Creates a job that has been deleted, suspended and marked as it was then.
Job create_suspended(Procedure& procedure, const JobRecord& record);

// Lifts the suspension, and proves from its log that it trains. `nodes` are those that it ran on.
void revive(Procedure& procedure, Job job, const Names& nodes, const Names& earlier_uids);

}  // namespace migrate::steps::kubernetes
