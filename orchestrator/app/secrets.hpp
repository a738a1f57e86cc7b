#pragma once

#include <vector>

#include "orchestrator/engine/gate/references.hpp"

namespace migrate::app {

// The runbook's secrets that can be read. It is a Failure if one of the `needed` steps uses one that cannot.
engine::Secrets read_secrets(const Runbook& runbook, const std::vector<const engine::StepPlan*>& needed = {});

}  // namespace migrate::app
