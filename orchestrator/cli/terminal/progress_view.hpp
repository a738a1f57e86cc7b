#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "orchestrator/app/driver.hpp"
#include "orchestrator/cli/command.hpp"
#include "orchestrator/report/table.hpp"

namespace migrate::cli {

using LiveRows = std::map<std::string, std::vector<report::Row>>;  // of each run that shares the screen, by phase

// Unless the invocation wants JSON, shows a run's progress: a line when each step ends, and below those a live bar on a
// terminal, or a line when each step starts in a pipe.
std::unique_ptr<app::RunObserver> progress_view(const Invocation& invocation, const app::Workspace& workspace,
                                                engine::RunMode mode, LiveRows& screen,
                                                std::function<void()> on_admitted = {});

// Drives one run with that view. The order's fan-out is taken from the invocation.
app::RunResult drive_with_progress(const Invocation& invocation, app::Workspace& workspace, engine::Order order);

// The bar, the counts by state, the times and the slowest hosts of a step under way; for a group, its items.
std::vector<report::Row> live_rows(const engine::Situation& situation, const engine::StepPlan& step, Time began,
                                   bool undoing);

// A row for each command of the phase that tells how far it has come.
std::vector<report::Row> progress_rows(const engine::Situation& situation, const std::string& phase,
                                       const std::vector<app::CommandProgress>& commands);

}  // namespace migrate::cli
