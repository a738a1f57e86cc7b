#pragma once

#include <string>
#include <vector>

#include "orchestrator/cli/session.hpp"
#include "orchestrator/report/table.hpp"

namespace migrate::cli {

// What a run shows while it runs: a line when each step ends, and below them a live bar on a terminal, or a line
// when each step starts in a pipe.
class ProgressView {
 public:
  ProgressView(const Session& session, engine::RunMode mode) : session_(session), mode_(mode) {}

  void note(const engine::Entry& entry);
  void redraw();
  void finish() { close_step(); }

 private:
  void open_step(const engine::Entry& entry);
  void close_step();

  const Session& session_;
  engine::RunMode mode_;
  const engine::StepPlan* step_ = nullptr;
  Time step_began_;
  Time step_heard_;
  Time drawn_;
  std::size_t id_width_ = 0;
};

// The bar, the counts by state, the times and the slowest hosts of a step under way.
std::vector<report::Row> live_rows(const engine::Situation& situation, const engine::StepPlan& step, Time began,
                                   bool undoing);

}  // namespace migrate::cli
