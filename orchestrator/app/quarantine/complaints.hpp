#pragma once

#include <map>
#include <string>
#include <vector>

#include "orchestrator/app/workspace.hpp"
#include "orchestrator/report/ticket.hpp"

namespace migrate::app {

using Complaints = std::map<std::string, std::vector<report::Complaint>>;  // by host; errors first, then the newest

// What the latest test of each kind, a `check` included, holds against each host. It is read from the log, because the
// state forgets a finding once the step has run again without the host.
Complaints complaints_against(const Workspace& workspace, const Names& hosts);

}  // namespace migrate::app
