#pragma once

#include <string>

#include "orchestrator/app/quarantine/complaints.hpp"
#include "orchestrator/engine/decisions/authority.hpp"

namespace migrate::app {

// Refuses unless the caller owns the phase, and holds their key. It records no decision.
void confirm_owner(const engine::Authority& authority, const engine::PhasePlan& phase, const std::string& to);

// Excludes the hosts. Unlike `exclude`, it is a decision on record even when they all are excluded already.
void set_aside(const engine::Authority& authority, const engine::PhasePlan& phase, const Names& hosts);

// By host, for the scheduler: the owner's reason, and then the gravest finding.
engine::Texts causes_of(const Complaints& complaints, const std::string& reason);

// What the runbook can no longer do with the hosts that are left.
Names consequences(const engine::Situation& situation);

}  // namespace migrate::app
