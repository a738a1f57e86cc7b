#pragma once

#include <optional>
#include <string>

#include "steps/workload/log_on_host.hpp"

// How the steps that stop and start a job read its log, to prove that it trains again.
namespace migrate::steps {

// For a step that stops a job, from its `trainer` and `log_pattern`.
training::LogReader job_log_reader(Procedure& procedure);
// For one that starts a job or a task of an array, from its `trainer`, `pattern` and `resumes_from`.
training::LogReader resumed_log_reader(Procedure& procedure, const std::string& task = "");

// A job that cannot go on often dies just after its first step, as when its memory runs out. So it must log again at a
// later look, or else outlast a longer time, since some log only every few minutes.
class SteadyTraining {
 public:
  // Call it at each look that shows training. `progress` is any text that changes when the job logs more.
  bool is_shown_by(const std::string& progress, Time now);

 private:
  std::optional<Time> first_seen_;
  std::string first_progress_;
};

ParamSpec log_pattern_param();
std::optional<Error> check_log_pattern(const Params& params);
ParamSpec restart_wait_param();

}  // namespace migrate::steps
