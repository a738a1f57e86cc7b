#pragma once

#include "orchestrator/discovery/drafts/draft.hpp"
#include "orchestrator/discovery/facts.hpp"

namespace migrate::discovery {

// Adds `jobs` to the site's values. Gives the folders that their checkpoints seem to be in.
Names add_jobs(Draft& site, const Facts& facts);

}  // namespace migrate::discovery
