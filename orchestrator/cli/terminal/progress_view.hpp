#pragma once

#include <functional>
#include <string>
#include <vector>

#include "orchestrator/app/driver.hpp"
#include "orchestrator/cli/command.hpp"
#include "orchestrator/report/table.hpp"

namespace migrate::cli {

// Drives a run and, unless the invocation wants JSON, shows its progress: a line when each step ends, and below those a
// live bar on a terminal, or a line when each step starts in a pipe. The order's fan-out is taken from the invocation.
app::RunResult drive_with_progress(const Invocation& invocation, app::Workspace& workspace, engine::Order order,
                                   const std::function<void()>& on_admitted = {}, app::EditWatch* edits = nullptr);

// The bar, the counts by state, the times and the slowest hosts of a step under way.
std::vector<report::Row> live_rows(const engine::Situation& situation, const engine::StepPlan& step, Time began,
                                   bool undoing);

}  // namespace migrate::cli
