#pragma once

#include "orchestrator/engine/readiness/item_standing.hpp"
#include "orchestrator/report/table.hpp"

namespace migrate::report {

// Whether the step is shown by item: it is the first of a group, or a lone step whose items are separate.
inline bool heads_items(const engine::StepPlan& step) {
  return step.has_separate_items() && &step == step.peers.front();
}

bool was_skipped_whole(const engine::Situation& situation, const engine::StepPlan& step);  // and so were its peers

// A row for each item: its name, its state, the step that it has reached, and a note. Beyond `most_rows`, items that
// stand alike share a row.
std::vector<Row> item_rows(const std::vector<engine::ItemStanding>& standings, std::size_t most_rows = 100);

// "3 ok, 2 running"
Row item_counts(const std::vector<engine::ItemStanding>& standings);

}  // namespace migrate::report
