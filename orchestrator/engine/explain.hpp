#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/gate.hpp"

// Results that stand in the way, put into words, with the commands that move them on.
namespace migrate::engine {

std::string run_again(const PhasePlan& phase);
std::string hosts_option(const Names& hosts);  // as one word of a command

Obstacle lacks_input(const StepPlan& step, const Error& error);
std::vector<Obstacle> bad_results(const StepPlan& step, const StepView& view);  // one for each bad state
Obstacle missed_criterion(const Situation& situation, const PhasePlan& phase, const CriterionResult& result);

}  // namespace migrate::engine
