#pragma once

#include <memory>

#include "orchestrator/engine/run/program.hpp"

namespace migrate::engine {

// `migrate run`: resumes open attempts, takes the steps in order, and judges the gate.
std::unique_ptr<Program> phase_program(const RunContext& run, const PhasePlan& phase);

}  // namespace migrate::engine
