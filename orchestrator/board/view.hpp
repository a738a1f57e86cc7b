#pragma once

#include <string>
#include <vector>

#include "orchestrator/app/progress.hpp"
#include "orchestrator/app/workspace.hpp"
#include "orchestrator/board/event_cache.hpp"
#include "orchestrator/board/event_index.hpp"
#include "orchestrator/engine/plan/downtime.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"
#include "orchestrator/report/assess.hpp"
#include "orchestrator/report/awaited.hpp"
#include "orchestrator/report/overview.hpp"

namespace migrate::board {

// The migration at one moment. It is worked out once, whatever the number of pages and screens.
struct View {
  const app::Workspace& workspace;
  engine::Situation situation;
  const report::History& history;
  const EventIndex& index;
  EventCache& events;
  const engine::State& rehearsal;
  report::Assessment assessment;
  std::vector<engine::DowntimeClock> clocks;
  std::vector<report::Awaited> awaited;
  std::vector<engine::DueItem> due;
  std::vector<app::CommandProgress> progress;

  const engine::Plan& plan() const { return situation.plan; }
  const engine::State& state() const { return situation.state; }

  const engine::PhaseStatus& status_of(const engine::PhasePlan& phase) const {
    return assessment.statuses.at(place_of(phase));
  }
  const engine::GateDecision& gate_of(const engine::PhasePlan& phase) const {
    return assessment.gates.at(place_of(phase));
  }
  report::Cell shown_state(const engine::PhasePlan& phase) const {
    return report::shown_state(state(), phase, status_of(phase));
  }
  std::size_t place_of(const engine::PhasePlan& phase) const {
    const auto& phases = plan().phases();
    return static_cast<std::size_t>(std::ranges::find(phases, phase.id(), &engine::PhasePlan::id) - phases.begin());
  }
};

}  // namespace migrate::board
