#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "steps/checkpoint/watch.hpp"
#include "steps/workload/log_on_host.hpp"

// What it costs a job to move from a checkpoint that it did not save for the move.
namespace migrate::steps {

enum class SaveAt {
  signal,
  periodic,  // its next save of its own accord
  newest,    // the checkpoint that it already has
};

// The steps that the job has logged since the checkpoint.
Result<std::int64_t> steps_lost(Procedure& procedure, const training::LogPlace& place,
                                const training::LogReader& reader, const checkpoint::Complete& saved);
std::string describe_loss(const Result<std::int64_t>& lost, const checkpoint::Complete& saved);

// For `save: newest`. Fails the step unless `accept_lost_steps` covers what the job would lose now.
void require_accepted_loss(Procedure& procedure, const std::string& label, checkpoint::Watch& watch,
                           const training::LogPlace& place, const training::LogReader& reader);

ParamSpec save_param();
ParamSpec accept_lost_steps_param();
std::optional<Error> check_accepted_loss(const Params& params);

}  // namespace migrate::steps
