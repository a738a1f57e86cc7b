#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/gate/references.hpp"

// Results that stand in the way, put into words, with advice on what to do.
namespace migrate::engine {

std::string describe(const steps::Finding& finding);  // and its remedy, on a line of its own
std::string describe(const JudgedValue& value);       // "gpu07: 5.15.0-91, most have 6.8.0-45"
std::string describe(const ApprovalRule& rule);       // "2 independent approvals"

Obstacle missing_input(const StepPlan& step, const MissingInput& missing);
// One for each bad state. Items that have failed under `on_failure: undo` are told of by failed_items().
std::vector<Obstacle> bad_results(const Situation& situation, const StepView& view);
// Gives advice about hosts its --phase, where the command would otherwise ask the owner of another phase.
Advice decided_in(const Situation& situation, const PhasePlan& phase, Advice advice);
// A fault on every host is not the hosts', and leaving them all out would leave nothing to run on.
bool is_every_host(const State& state, const StepPlan& step, const Names& hosts);
std::string describe_trouble(const StepView& of_one_item);  // "copy failed: login: exited 1"
Obstacle missed_criterion(const Situation& situation, const PhasePlan& phase, const CriterionResult& result);

}  // namespace migrate::engine
