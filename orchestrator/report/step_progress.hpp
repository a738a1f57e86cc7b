#pragma once

#include <optional>
#include <vector>

#include "orchestrator/engine/readiness/item_standing.hpp"
#include "orchestrator/report/table.hpp"

// How far a running step has come, for the terminal and the board alike.
namespace migrate::report {

struct StepProgress {
  std::size_t over = 0;
  std::size_t total = 0;
  Row counts;  // "3 ok", ", 2 running"
};

StepProgress progress_on_hosts(const engine::Situation& situation, const engine::StepPlan& step, bool undoing);
StepProgress progress_of_items(const std::vector<engine::ItemStanding>& standings);

// Of the step, or of its whole group.
std::optional<Duration> expected_time(const engine::Situation& situation, const engine::StepPlan& step);

}  // namespace migrate::report
