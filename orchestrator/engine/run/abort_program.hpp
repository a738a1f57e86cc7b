#pragma once

#include <memory>

#include "orchestrator/engine/run/program.hpp"

namespace migrate::engine {

// `migrate abort`: ends whatever earlier runs have left running: in one phase, or in all when that is empty.
std::unique_ptr<Program> abort_program(const RunContext& run, const std::string& phase);

}  // namespace migrate::engine
