#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job.hpp"
#include "steps/slurm/ranks.hpp"

// Sends a signal in two stages, so that no job gets it unless every rank of every job can.
namespace migrate::steps::slurm {

struct Delivery {
  Job job;
  Targets targets;  // those on this job's, task's or component's nodes; none when scancel delivers
};

struct SignalPlan {
  std::string signal;
  std::vector<Delivery> deliveries;
};

struct RefusedJob {
  Job job;
  Refusal refusal;
};

// Changes nothing. Goes by the step's `deliver`, `processes` and `deaf_ranks`.
std::variant<SignalPlan, RefusedJob> plan_signal(Procedure& procedure, const Jobs& jobs, const Jobs& queue,
                                                 const std::string& signal);
// Gives the jobs of which a chosen process had ended or lost its handler in the meantime.
Jobs send_signal(Procedure& procedure, const SignalPlan& plan);

std::vector<ParamSpec> delivery_params();
std::optional<Error> check_delivery(const Params& params);

}  // namespace migrate::steps::slurm
