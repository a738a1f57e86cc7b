#pragma once

#include <vector>

#include "orchestrator/discovery/drafts/draft.hpp"
#include "orchestrator/discovery/facts.hpp"

namespace migrate::discovery {

Draft draft_inventory(const Facts& facts);

// The group `sm`: the subnet managers' hosts that were read and have one name for their port, else a cabled host.
std::vector<Node> fabric_hosts(const Facts& facts);

}  // namespace migrate::discovery
