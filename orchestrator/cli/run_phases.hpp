#pragma once

#include <vector>

#include "orchestrator/cli/requests.hpp"

// What `run` and `resume` share.
namespace migrate::cli {

using ChoosePhases = std::vector<const engine::PhasePlan*> (*)(const Invocation& invocation,
                                                               const app::Workspace& workspace);

std::vector<Argument> run_arguments();

// Runs the chosen phases in turn, up to the first that does not pass; in the background under --detach.
Exit run_phases(const Invocation& invocation, ChoosePhases choose);

}  // namespace migrate::cli
