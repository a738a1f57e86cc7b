#pragma once

#include "orchestrator/engine/plan/plan.hpp"

namespace migrate::engine {

// The steps directly before an irreversible one whose kind only reads, and that are called idempotent. They are
// measured again by each run that may start that step, so its approval does not rest on their results.
Names guards_of(const StepPlan& irreversible);

}  // namespace migrate::engine
