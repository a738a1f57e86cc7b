#pragma once

#include <vector>

#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/readiness/edits.hpp"

// What stands between a phase and its gate. `run`, `status` and `gate` all ask here, so they cannot disagree.
namespace migrate::engine {

// The owners and the gate that the files do not give the phase.
std::vector<Obstacle> gaps_in(const Plan& plan, const PhasePlan& phase);

// Rule 1: what keeps the phase from starting at all, before any host is contacted.
std::vector<Obstacle> blockers(const Situation& situation, const PhasePlan& phase, const Review& review);

// Rule 11: whether files that were edited during a run of the phase must stop it. The plan is that of the edited files.
bool bears_on_run(const Situation& edited, const std::string& phase);

// Rule 7: the excluded hosts that the phase uses, and that its own owner has not decided on.
std::vector<Obstacle> exclusions_by_others(const Situation& situation, const PhasePlan& phase);

// Why the step, or its group, has not ended well; empty when it has, or when it only has yet to run.
std::vector<Obstacle> step_obstacles(const Situation& situation, const StepPlan& step);
std::vector<Obstacle> own_obstacles(const Situation& situation, const StepPlan& step);  // whatever its peers have done

std::vector<Obstacle> criterion_obstacles(const Situation& situation, const PhasePlan& phase, const GateResult& gate);

// Rule 2: the criteria that are not met, the rejections and the missing approvals.
std::vector<Obstacle> gate_obstacles(const Situation& situation, const PhasePlan& phase, const GateResult& gate);

}  // namespace migrate::engine
