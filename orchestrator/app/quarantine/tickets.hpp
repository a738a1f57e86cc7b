#pragma once

#include <string>

#include "orchestrator/app/quarantine/complaints.hpp"

namespace migrate::app {

// Asks each host for its serials, and writes its ticket and evidence into a new folder. A host that does not answer
// still gets one. Gives the tickets' paths by host. The caller must not hold the run lock.
engine::Texts write_tickets(const MigrationFolder& folder, const Workspace::Warn& warn, const Complaints& complaints,
                            const std::string& reason, bool sudo);

}  // namespace migrate::app
