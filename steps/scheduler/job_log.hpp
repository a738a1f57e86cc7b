#pragma once

#include <optional>

#include "steps/workload/log_on_host.hpp"

// How a step that stops a job reads its log, so that the undo can prove that it trains again.
namespace migrate::steps {

training::LogReader job_log_reader(Procedure& procedure);  // from the step's `trainer` and `log_pattern`

ParamSpec log_pattern_param();
std::optional<Error> check_log_pattern(const Params& params);
ParamSpec restart_wait_param();

}  // namespace migrate::steps
