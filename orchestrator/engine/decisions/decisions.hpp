#pragma once

#include <optional>
#include <string>

#include "orchestrator/engine/decisions/authority.hpp"

// What people decide. Each checks the caller and the state, then records; a refusal throws a Failure.
namespace migrate::engine {

// Sign-off, in sign_off.cpp.
void attest(const Desk& desk, const PhasePlan& phase, const std::string& id);
// `step` is null for the gate. `digest` is empty, or the start of the digest that the person reviewed.
void approve(const Desk& desk, const PhasePlan& phase, const StepPlan* step, const std::string& digest);
void reject(const Desk& desk, const PhasePlan& phase);
void waive(const Desk& desk, const PhasePlan& phase, const std::string& id, const std::optional<Names>& hosts);

// Recovery, in recovery.cpp. Only request_abort() is safe beside a run; the others need the run lock.
void resolve(const Desk& desk, const StepPlan& step, const Names& hosts, Resolution outcome);
void redo(const Desk& desk, const StepPlan& step, const std::optional<Names>& hosts);
void exclude(const Desk& desk, const PhasePlan& phase, const Names& hosts);
void include(const Desk& desk, const PhasePlan& phase, const Names& hosts);
void amend(const Desk& desk, const Texts& renames);
void request_abort(const Desk& desk);
void begin_rollback(const Desk& desk, const PhasePlan& phase);

// The phase whose owner decides on exceptions that name none: the one being worked on, or due next.
const PhasePlan& current_phase(const Situation& situation);

}  // namespace migrate::engine
