#pragma once

#include <memory>

#include "orchestrator/engine/run/program.hpp"

namespace migrate::engine {

// `migrate abort`: ends whatever earlier runs have left running.
std::unique_ptr<Program> abort_program(const RunContext& run);

}  // namespace migrate::engine
