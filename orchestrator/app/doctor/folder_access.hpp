#pragma once

#include <vector>

#include "orchestrator/app/workspace.hpp"

namespace migrate::app {

// Why people of the runbook could not act from their own logins on this machine: the folder or the state is closed to
// them. It goes by owner, group and mode, and trusts a file that has an access control list.
std::vector<Obstacle> folder_obstacles(const Workspace& workspace);

// The hosts whose spool lies in the login's home, when several logins take part: no other account sees those claims.
Names hosts_with_hidden_spools(const Workspace& workspace, const Names& hosts);

}  // namespace migrate::app
