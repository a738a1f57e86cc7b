#include "steps/scheduler/save_choice.hpp"

#include <fmt/core.h>

namespace migrate::steps {

Result<SaveChoice> save_choice_of(const Params& params) {
  const auto profile = trainers::profile_of(params);
  if (!profile) return profile.error();
  const std::string signal = params.has("signal") ? params.text("signal") : profile->signal.value_or("");
  const std::string& save = params.text("save");
  if (save == "newest") return SaveChoice{*profile, SaveAt::newest};
  if (save == "periodic" || (save.empty() && signal.empty())) return SaveChoice{*profile, SaveAt::periodic};
  if (signal.empty())
    return Error{fmt::format("the trainer {} takes no signal: give 'signal', or another 'save'", profile->name)};
  return SaveChoice{*profile, SaveAt::signal, signal};
}

void refuse_stale_checkpoints(Procedure& procedure, const std::string& label, const checkpoint::Watch& watch) {
  if (const auto hazard = watch.hazard())
    procedure.fail(fmt::format("{} might not resume from its next save, and is left running: {}", label, *hazard),
                   "Ask its owner to move the stale checkpoint out of the folder.");
}

void warn_of_waiting_for_a_save(Procedure& procedure, const std::string& label) {
  procedure.report(Severity::warning, label + " takes no signal, so its move waits for its next save",
                   "Jobs that move with it stay stopped meanwhile. If it saves seldom, give it a wave of its own.");
}

ParamSpec save_param() {
  return {.name = "save",
          .help =
              "signal: ask it to save; periodic: wait for its next save; newest: take the checkpoint that it has. By "
              "default signal, or periodic for a trainer that takes none",
          .choices = {"signal", "periodic", "newest"}};
}

ParamSpec settle_param() {
  return {.name = "settle",
          .type = ParamType::duration,
          .help = "how long its files must stay unchanged",
          .fallback = "15s"};
}

}  // namespace migrate::steps
