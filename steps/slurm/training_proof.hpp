#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "steps/scheduler/job_log.hpp"
#include "steps/slurm/job.hpp"
#include "steps/slurm/job_record.hpp"
#include "steps/workload/log_on_host.hpp"

// Proves that a job trains again: it logs a new step, and keeps going. RUNNING alone is also what a job shows while it
// fails to load its checkpoint, so that is no proof.
namespace migrate::steps::slurm {

// How to read a job's log, and where it is besides the batch script's output.
struct LogSource {
  training::LogReader reader;
  std::vector<std::string> patterns;

  training::LogPlace place_for(const Job& job) const { return {.paths = job.logs(patterns), .user = job.user}; }
};

LogSource log_source(Procedure& procedure);  // from the step's `trainer`, `log` and `log_pattern`
// Adds the logs of srun that the job's record names.
LogSource with_step_logs(LogSource source, const std::vector<JobRecord>& records, const Job& job);

// How far a job had come before it was stopped.
struct Reached {
  std::int64_t step = 0;
  std::int64_t interval = 1;  // between two logged steps
};

// What a job's log has shown so far.
enum class Shown {
  nothing,
  losses,  // in lines of no known form
  steps,
};

struct ExpectedTraining {
  Job job;
  Job earlier;  // as it last ran, which may have had another id and another log
  LogSource log;
  training::LogMark mark;
  Shown shown = Shown::nothing;
  std::optional<Reached> reached;
  std::size_t steps_needed = 1;
  std::optional<std::string> log_trouble;  // reported later, so that it does not keep the job from starting
};

// Call it while the job is still stopped.
ExpectedTraining expect_training(Procedure& procedure, const Job& job, const Job& earlier, LogSource log);

struct NotTraining {
  Job job;
  std::string why;
  bool left_its_nodes = false;
  std::string remedy;  // empty where its log is to be read
};

inline constexpr const char* kSubmitByHand =
    "If it is still wanted, submit it again under its name and from its folder, and roll back again with "
    "--retry-failed. If not, `migrate resolve` the step with `--outcome retry`, and roll back again.";

// Waits for up to the step's `restart_wait`. Gives the jobs for which there is no proof.
std::vector<NotTraining> await_training(Procedure& procedure, std::vector<ExpectedTraining> expected);
void report_not_training(Procedure& procedure, const std::vector<NotTraining>& failures);

ParamSpec log_param();

}  // namespace migrate::steps::slurm
