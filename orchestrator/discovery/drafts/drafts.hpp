#pragma once

#include <vector>

#include "orchestrator/discovery/drafts/site.hpp"

namespace migrate::discovery {

// The files that describe the site to the shipped runbook. Each takes the place of the one with its name.
std::vector<Draft> draft_files(const Facts& facts, const Surroundings& surroundings);

}  // namespace migrate::discovery
