#include "steps/workload/log_params.hpp"

#include <fmt/core.h>

#include "base/lists.hpp"
#include "steps/scheduler/scheduler.hpp"

namespace migrate::steps::training {
namespace {

Result<LogReader> reader_by_pattern(std::string_view pattern, std::string_view unit) {
  const auto custom = custom_reader(pattern, unit);
  if (!custom) return custom.error();
  return LogReader{.custom = *custom};
}

}  // namespace

ParamSpec pattern_param() {
  return {.name = "pattern",
          .help =
              "for a log that is no known trainer's: a regular expression whose two groups are the step's number and "
              "its duration"};
}

ParamSpec unit_param() {
  return {.name = "unit", .help = "of the pattern's duration", .fallback = "s", .choices = {"s", "ms"}};
}

Result<LogReader> log_reader(const trainers::Profile& profile) {
  if (!profile.log.pattern.empty()) {
    auto reader = reader_by_pattern(profile.log.pattern, profile.log.unit);
    return reader ? reader : Error{fmt::format("trainer '{}': log: {}", profile.name, reader.error().message)};
  }
  const auto form = log_form_named(profile.log.form);
  if (!form) return form.error();
  return LogReader{.form = *form};
}

Result<LogReader> log_reader(const Params& params) {
  const auto profile = trainers::profile_of(params);
  if (!profile) return profile.error();
  return params.has("pattern") ? reader_by_pattern(params.text("pattern"), params.text("unit")) : log_reader(*profile);
}

std::optional<Error> check_reader(const Params& params) {
  const auto reader = log_reader(params);
  return reader ? std::nullopt : std::optional(reader.error());
}

std::vector<ParamSpec> job_log_params() {
  std::vector<ParamSpec> specs{
      {.name = "log",
       .type = ParamType::list,
       .help = "the job's output and error files on the step's host; each may be a glob. Or its pods, as "
               "pods:NAMESPACE/SELECTOR",
       .required = true},
      {.name = "task_logs",
       .help = "that metric of a slurm.jobs or slurm.submit step, so that each task of an array is read by itself; "
               "%a in `log` is then its index"},
      {.name = "required",
       .type = ParamType::flag,
       .help = "false: only warn when the log shows too little to be judged",
       .fallback = true},
      {.name = "user", .help = "read them as this account, through sudo"},
      trainers::trainer_param(),
      trainers::trainers_param(),
      pattern_param(),
      unit_param()};
  append(specs, scheduler_params());
  return specs;
}

Names log_programs(const Params& params) { return params.has("user") ? Names{"python3", "sudo"} : Names{"python3"}; }

}  // namespace migrate::steps::training
