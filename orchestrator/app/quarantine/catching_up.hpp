#pragma once

#include <map>
#include <string>
#include <vector>

#include "orchestrator/app/workspace.hpp"
#include "orchestrator/engine/decisions/authority.hpp"

// What a repaired node must prove before it takes jobs again.
namespace migrate::app {

// The read steps that test the host by itself, in the runbook's order. Running them again disturbs no other node.
std::vector<const engine::StepPlan*> node_checks(const engine::Plan& plan, const std::string& host);

// By host: the event that last excluded it. Throws for a host that never was.
std::map<std::string, engine::Seq> last_exclusions(const EventLog& log, const Names& hosts);

// Includes those that are still excluded, and discards what their checks measured before the repair.
// Deciding it again changes nothing.
void bring_back(const engine::Authority& authority, const engine::PhasePlan& phase,
                const std::map<std::string, engine::Seq>& exclusions);

enum class Standing {
  proven,          // its checks have passed, and so has every gate that rests on them
  opened_in_turn,  // a `ready` step that stands behind its checks has yet to run
  still_to_prove,
  cannot_be_proven  // the runbook has no check of it that has run, or is due
};

Standing standing_of(const engine::Situation& situation, const std::string& host);

}  // namespace migrate::app
