#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "steps/slurm/job.hpp"
#include "steps/slurm/job_record.hpp"
#include "steps/workload/log_on_host.hpp"

// Proves that a job trains again: it logs a new step. RUNNING alone is also what a job shows while it fails to load
// its checkpoint, so that counts only for a job whose log never had a step, and with a warning.
namespace migrate::steps::slurm {

// How to read a job's log, and where it is besides the batch script's output.
struct LogSource {
  training::LogReader reader;
  std::vector<std::string> patterns;

  training::LogPlace place_for(const Job& job) const { return {.paths = job.logs(patterns), .user = job.user}; }
};

// From the step's `trainer` and `log`, and the logs of srun in the job's record.
LogSource log_source(Procedure& procedure, const std::vector<JobRecord>& records);

// How far a job had come before it was stopped.
struct Reached {
  std::int64_t step = 0;
  std::int64_t interval = 1;  // between two logged steps
};

struct ExpectedTraining {
  Job job;
  LogSource log;
  training::LogMark mark;
  bool logs_steps = false;
  std::optional<Reached> reached;
  std::size_t steps_needed = 1;
  std::optional<std::string> log_trouble;  // reported later, so that it does not keep the job from starting
};

// Call it while the job is still stopped. `earlier` is the job as it last ran, which may have had another log.
ExpectedTraining expect_training(Procedure& procedure, const Job& job, const Job& earlier, LogSource log);

struct NotTraining {
  Job job;
  std::string why;
  bool left_its_nodes = false;
};

// Waits for up to the step's `restart_wait`. Gives the jobs for which there is no proof.
std::vector<NotTraining> await_training(Procedure& procedure, std::vector<ExpectedTraining> expected);
void report_not_training(Procedure& procedure, const std::vector<NotTraining>& failures);

ParamSpec log_param();
ParamSpec restart_wait_param();

}  // namespace migrate::steps::slurm
