#pragma once

#include <optional>
#include <string>

#include "orchestrator/engine/decisions/authority.hpp"

// The decisions that let a gate pass, or hold it. Each is safe beside a run, and throws a Failure when it is refused.
namespace migrate::engine {

void attest(const Authority& authority, const PhasePlan& phase, const std::string& id);
// `step` is null for the gate. `digest` is empty, or the start of the digest that the person reviewed.
void approve(const Authority& authority, const PhasePlan& phase, const StepPlan* step, const std::string& digest);
// `seen` is empty, or the whole digest that the person reviewed.
void reject(const Authority& authority, const PhasePlan& phase, const std::string& seen = {});
void waive(const Authority& authority, const PhasePlan& phase, const std::string& id,
           const std::optional<Names>& hosts);

}  // namespace migrate::engine
