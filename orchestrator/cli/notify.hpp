#pragma once

#include "orchestrator/cli/session.hpp"

namespace migrate::cli {

// The hook reads the event that ended the run on its standard input. Nothing that it does alters the outcome.
void notify(const Session& session, const engine::Entry& entry);

}  // namespace migrate::cli
