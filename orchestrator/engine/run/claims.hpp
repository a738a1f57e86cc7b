#pragma once

#include <string>

#include "orchestrator/engine/replay/state.hpp"
#include "steps/framework/kind.hpp"

namespace migrate::engine {

// The claim under which `command` runs on its host, for the open attempt `id`. The host's runner refuses a second
// command in the same slot, which keeps promise 3 even when the log is lost. See docs/ssh.md.
remote::Claim claim_for(const State& state, Seq id, const steps::Command& command, const std::string& run_token,
                        Lane lane);

}  // namespace migrate::engine
