#pragma once

#include <optional>
#include <vector>

#include "steps/slurm/job_name.hpp"
#include "steps/slurm/saving.hpp"
#include "steps/slurm/signalling.hpp"
#include "steps/slurm/training_proof.hpp"

// All that is looked at before a job is asked to save. slurm.can_save stops there, and slurm.checkpoint goes on.
namespace migrate::steps::slurm {

// One job, or the tasks of one array, and what waits for it.
struct Chosen {
  Jobs running;
  Jobs queued;
  Jobs dependents;

  Jobs all() const {
    Jobs jobs = running;
    append(jobs, queued);
    return jobs;
  }
};

Result<Chosen> choose(const Jobs& queue, const JobName& wanted);

struct SaveRequest {
  SavePlan plan;
  Jobs queue;
  Chosen chosen;
  std::optional<SignalPlan> signal;
  LogSource log;
  std::vector<Saver> savers;
};

// Changes nothing. Fails the step if the job could not be saved, or not be started again.
SaveRequest prepare_save(Procedure& procedure);

void measure_lost_steps(Procedure& procedure, const SavePlan& plan, const LogSource& log,
                        const std::vector<Saver>& savers);

// Whether the attempt has run a command with one of those keys.
bool ran(const Procedure& procedure, const Results& attempt, std::initializer_list<const char*> keys);

std::vector<ParamSpec> save_params();
std::optional<Error> check_save_params(const Params& params);
Names save_programs(const Params& params);

}  // namespace migrate::steps::slurm
