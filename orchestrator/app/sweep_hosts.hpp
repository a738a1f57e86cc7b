#pragma once

#include <vector>

#include "orchestrator/app/workspace.hpp"

namespace migrate::app {

struct SweepResult {
  Names ended_on;                   // the hosts on which a command was ended
  Names unasked;                    // those that could not be reached
  std::vector<Obstacle> survivors;  // what could not be ended
};

// Has every host end this migration's commands. It needs no lock and writes nothing, so it works beside a run that is
// stuck. The hosts also know of commands that the log no longer awaits: those of a `check`, an `exec`, or a step that
// has been resolved.
SweepResult sweep_hosts(const Workspace& workspace);

}  // namespace migrate::app
