#pragma once

#include <memory>

#include "orchestrator/engine/run/program.hpp"

namespace migrate::engine {

// `migrate rollback`: undoes the changes of `phase` and of those after it, and lists what is left. `item` is empty,
// or the only one to undo.
std::unique_ptr<Program> rollback_program(const RunContext& run, const PhasePlan& phase, std::string item);

}  // namespace migrate::engine
