#pragma once

#include <optional>
#include <vector>

#include "orchestrator/engine/readiness/status.hpp"
#include "orchestrator/report/document.hpp"

// The report's pictures, as data.
namespace migrate::report {

// `statuses` has one for each phase.
Timeline timeline_of(const engine::Situation& situation, const std::vector<engine::PhaseStatus>& statuses);

// Hosts that fared alike in every step share a row, and those that fared worst come first.
Grid grid_of(const engine::Situation& situation, const engine::PhasePlan& phase);

// Why hosts did not end well, and what the steps warned of, folded by node set.
Table troubles_of(const engine::Situation& situation, const engine::PhasePlan& phase);

bool measures_bandwidth(const engine::StepPlan& step);

// Each all-reduce's bandwidth by message size; nothing when none has been measured.
std::optional<Plot> bandwidth_plot(const engine::Situation& situation);

// One for each burn-in on which some host's result rests, failed and excluded hosts' too.
std::vector<BurnInPlot> burn_in_plots(const engine::State& state, const engine::StepPlan& step);

}  // namespace migrate::report
