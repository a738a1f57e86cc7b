#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/edit_watch.hpp"
#include "orchestrator/app/workspace.hpp"
#include "orchestrator/engine/run/engine.hpp"

namespace migrate::app {

// How a front end follows a run.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  virtual void on_admitted() {}                             // nothing blocked it, and it has more to do
  virtual void on_event(const engine::Event& /*event*/) {}  // once the event is on disk
  virtual void on_artifact(const std::string& /*path*/) {}
  virtual void on_turn() {}  // several times a second
  virtual void on_end() {}
};

struct RunResult {
  std::vector<Obstacle> outcome;
  std::optional<engine::GateDecision> gate;  // when the run came as far as judging it
  // What undos warned of. The state keeps no findings of an undo, so this is where they can be shown.
  std::vector<Obstacle> undo_warnings;
};

// The shell around the engine: commits its events, then sends its requests, until the run has ended or a signal comes.
// It fills in the order's token, secrets and lane. The workspace must have the run lock, and after a `check` or an
// `exec` its state is a scratch one.
RunResult drive(Workspace& workspace, engine::Order order, RunObserver& observer, EditWatch* edits = nullptr);

// Whether the run stopped for an edit and for nothing that needs a person, so that it can go on by the new files.
bool stopped_only_for_an_edit(const std::vector<Obstacle>& outcome);

}  // namespace migrate::app
