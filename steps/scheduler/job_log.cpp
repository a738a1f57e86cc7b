#include "steps/scheduler/job_log.hpp"

#include "steps/workload/log_params.hpp"
#include "steps/workload/saved_steps.hpp"

namespace migrate::steps {

training::LogReader job_log_reader(Procedure& procedure) {
  const Params& params = procedure.params();
  auto reader = procedure.need(training::log_reader(params), trainers::kMendProfile);
  if (params.has("log_pattern"))
    reader.custom = procedure.need(training::custom_reader(params.text("log_pattern"), ""), "Mend `log_pattern`.");
  return reader;
}

training::LogReader resumed_log_reader(Procedure& procedure, const std::string& task) {
  auto reader = procedure.need(training::log_reader(procedure.params()), "Mend `pattern` or `trainers`.");
  reader.saved = training::saved_step_of(procedure.params(), task);
  return reader;
}

bool SteadyTraining::is_shown_by(const std::string& progress, Time now) {
  constexpr Duration kSoonestSecondLook = std::chrono::seconds(5);
  constexpr Duration kLatestSecondLook = std::chrono::minutes(1);
  if (!first_seen_) {
    first_seen_ = now;
    first_progress_ = progress;
  }
  return now - *first_seen_ >= (progress == first_progress_ ? kLatestSecondLook : kSoonestSecondLook);
}

ParamSpec log_pattern_param() {
  return {.name = "log_pattern", .help = "for a log that is no known trainer's, as `pattern` of workload.progress"};
}

std::optional<Error> check_log_pattern(const Params& params) {
  if (!params.has("log_pattern")) return std::nullopt;
  const auto reader = training::custom_reader(params.text("log_pattern"), "");
  return reader ? std::nullopt : std::optional(Error{"'log_pattern': " + reader.error().message});
}

ParamSpec restart_wait_param() {
  return {.name = "restart_wait",
          .type = ParamType::duration,
          .help = "for the undo: how long a job gets to start again and log a step",
          .fallback = "30m"};
}

}  // namespace migrate::steps
