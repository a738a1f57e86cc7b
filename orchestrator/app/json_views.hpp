#pragma once

#include <string>
#include <utility>
#include <vector>

#include "orchestrator/app/gate_review.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "orchestrator/report/assess.hpp"
#include "orchestrator/report/overview.hpp"

// What `--json` answers. The fields are a promise to scripts: new ones may be added, and none is changed or removed.
namespace migrate::app {

// A step's hosts, as one node set for each state.
std::vector<std::pair<engine::HostState, std::string>> node_sets(const engine::Situation& situation,
                                                                 const engine::StepPlan& step);

Value phase_json(const engine::Situation& situation, const engine::PhasePlan& phase, engine::PhaseState state);
Value criteria_json(const std::vector<engine::JudgedCriterion>& criteria);
Value kept_json(const std::vector<engine::KeptChange>& kept);
Value status_json(const engine::Situation& situation, const report::Overview& overview);
Value gate_json(const engine::PhasePlan& phase, const GateReview& review);
// `gate` is null when the run did not come as far as judging it.
Value run_json(const engine::Situation& situation, const engine::PhasePlan& phase, const engine::GateDecision* gate);
Value report_json(const engine::Situation& situation, const report::History& history,
                  const report::Assessment& assessment);
Value events_json(const std::vector<engine::Event>& events);  // as the log stores them

}  // namespace migrate::app
