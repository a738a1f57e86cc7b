#pragma once

#include "orchestrator/discovery/drafts/draft.hpp"
#include "orchestrator/discovery/facts.hpp"

namespace migrate::discovery {

// Each adds its key to the site's values.
void add_mapping(Draft& site, const Facts& facts, const Names& checkpoint_folders);
void add_datasets(Draft& site, const Cluster& cloud);
void add_storage(Draft& site, const Cluster& colo);

}  // namespace migrate::discovery
