#pragma once

#include <memory>

#include "orchestrator/engine/run/program.hpp"

namespace migrate::engine {

// Turns a copy of the state into the scratch state for an ad hoc run, in which the phase's reads have yet to run.
void forget_reads(State& scratch, const PhasePlan& phase);

// `migrate check` and `migrate exec`, whose results count toward no gate.
std::unique_ptr<Program> ad_hoc_program(const RunContext& run, const PhasePlan& phase, RunMode mode);

}  // namespace migrate::engine
