#pragma once

#include <vector>

#include "orchestrator/cli/requests.hpp"

// What `run` and `resume` share.
namespace migrate::cli {

// Gives what the phases are called, or nothing for them all. Asked once, when the migration is open.
using ChoosePhases = Names (*)(const Invocation& invocation, const app::Workspace& workspace);

std::vector<Argument> run_arguments();

// Runs the chosen phases, as app::run_agenda() takes them; in the background under --detach.
Exit run_phases(const Invocation& invocation, ChoosePhases choose);

}  // namespace migrate::cli
