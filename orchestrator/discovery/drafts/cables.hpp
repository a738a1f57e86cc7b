#pragma once

#include "orchestrator/discovery/drafts/draft.hpp"
#include "orchestrator/discovery/facts.hpp"

namespace migrate::discovery {

// The fabric as it is cabled now, with every row marked as unproven.
Draft draft_cables(const Subnet& subnet, const Cluster& colo);

}  // namespace migrate::discovery
