#pragma once

#include <vector>

#include "orchestrator/app/quarantine/scheduler.hpp"
#include "orchestrator/cli/command.hpp"

// What `quarantine` and `reinstate` share.
namespace migrate::cli {

std::vector<Argument> quarantine_arguments();
app::SchedulerChoice scheduler_choice(const Invocation& invocation);

// The hosts named. Refuses the controller, and a rehearsal, which must not touch the scheduler.
Names quarantine_hosts(const Invocation& invocation, const app::Workspace& workspace);

// The command line that was typed, as far as it is needed to try again.
Advice same_again(const Invocation& invocation, const std::string& command, const Names& hosts);

// Prints each node's state in its scheduler, and gives the same for JSON.
Value show_node_states(const Invocation& invocation, const app::NodeStates& states);

}  // namespace migrate::cli
