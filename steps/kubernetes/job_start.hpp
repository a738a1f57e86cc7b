#pragma once

#include <functional>

#include "steps/kubernetes/job.hpp"
#include "steps/workload/log_on_host.hpp"

// Follows a job that has just been created or resumed.
namespace migrate::steps::kubernetes {

struct Starting {
  Job job;  // as it was before; its pods that had ended by then count for nothing
  training::LogPlace place;
  training::LogMark mark;
  training::LogReader reader;
  Time deadline;
};

// These fail the step when the job fails, is stuck, or has not got that far by the deadline.
void await_running(Procedure& procedure, const Starting& starting);
// Gives the log once it is enough, or else at the job's end or the deadline, if it shows any training by then.
training::TrainingLog await_log(Procedure& procedure, const Starting& starting,
                                const std::function<bool(const training::TrainingLog&)>& is_enough);
// Gives its first step, which must not be before that of `resumes_from`.
std::int64_t await_first_step(Procedure& procedure, const Starting& starting);
// A job that cannot go on often dies just after its first step, so it must be seen to log a later one.
training::TrainingLog await_steady_training(Procedure& procedure, const Starting& starting);

}  // namespace migrate::steps::kubernetes
