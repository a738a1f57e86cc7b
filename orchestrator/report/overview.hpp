#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/plan/downtime.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"
#include "orchestrator/engine/readiness/status.hpp"
#include "orchestrator/report/table.hpp"

// Where the whole migration stands, for `status` and the report alike.
namespace migrate::report {

struct Overview {
  std::vector<engine::PhaseStatus> statuses;  // by phase
  std::vector<Obstacle> obstacles;            // of the phases that are up next
  Names frozen;                               // the phases that edits have not reached
};

// `in_use` are the phases whose lock some process holds.
Overview overview_of(const engine::Situation& situation, const Names& in_use);
bool is_reached(const engine::State& state, const engine::PhasePlan& phase);  // every gate before it has passed

std::string excluded_hosts(const engine::State& state);  // as a node set
Cell cell_of(const engine::DowntimeClock& clock);
Cell cell_of(engine::PhaseState state);
// The same, but a phase that is blocked only because its turn has not come is "to come", and draws no eye.
Cell shown_state(const engine::PhaseStatus& status);

}  // namespace migrate::report
