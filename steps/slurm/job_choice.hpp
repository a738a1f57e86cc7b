#pragma once

#include "steps/scheduler/job_choice.hpp"
#include "steps/slurm/queue_entry.hpp"

namespace migrate::steps::slurm {

Result<JobChoice> choose_jobs(const Queue& queue, const Value::List& entries, const Value& only);

}  // namespace migrate::steps::slurm
