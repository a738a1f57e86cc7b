#pragma once

#include <string>

#include "steps/checkpoint/watch.hpp"

// How a job comes by the checkpoint that it moves from.
namespace migrate::steps {

enum class SaveAt {
  signal,
  periodic,  // its next save of its own accord
  newest,    // the checkpoint that it already has
};

struct SaveChoice {
  trainers::Profile profile;
  SaveAt at = SaveAt::signal;
  std::string signal;  // empty unless it saves at a signal
};

Result<SaveChoice> save_choice_of(const Params& params);  // from `trainer`, `signal` and `save`

// Fails the step if the trainer would pass over its next save.
void refuse_stale_checkpoints(Procedure& procedure, const std::string& label, const checkpoint::Watch& watch);
void warn_of_waiting_for_a_save(Procedure& procedure, const std::string& label);

ParamSpec save_param();
ParamSpec settle_param();

}  // namespace migrate::steps
