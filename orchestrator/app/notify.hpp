#pragma once

#include "orchestrator/app/workspace.hpp"

namespace migrate::app {

// The hook reads the event that ended the run on its standard input. Nothing that it does alters the outcome.
void notify(const Workspace& workspace, const engine::Event& event);

}  // namespace migrate::app
