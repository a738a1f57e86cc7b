#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "steps/scheduler/save_choice.hpp"
#include "steps/workload/log_on_host.hpp"

// What it costs a job to move from a checkpoint that it did not save for the move.
namespace migrate::steps {

Result<std::int64_t> last_logged_step(Procedure& procedure, const training::LogPlace& place,
                                      const training::LogReader& reader);

// For a job that has been stopped without a signal. Gives the steps that it logged after the checkpoint.
Result<std::int64_t> report_lost_steps(Procedure& procedure, const std::string& label, SaveAt at,
                                       const Result<std::int64_t>& last_step, const checkpoint::Complete& saved);

// For `save: newest`. Fails the step unless `accept_lost_steps` covers what the job would lose now.
void require_accepted_loss(Procedure& procedure, const std::string& label, checkpoint::Watch& watch,
                           const training::LogPlace& place, const training::LogReader& reader);

ParamSpec accept_lost_steps_param();
std::optional<Error> check_accepted_loss(const Params& params);

}  // namespace migrate::steps
