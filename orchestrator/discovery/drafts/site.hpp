#pragma once

#include <string>

#include "orchestrator/discovery/drafts/profile.hpp"

namespace migrate::discovery {

// What the drafts need to know of the migration's folder.
struct Surroundings {
  std::string name;        // of the migration
  std::string ssh_config;  // empty for the user's own
  std::string runbook;     // the text of migration.yaml
};

Draft draft_site(const Facts& facts, const Surroundings& surroundings, const ChosenProfile& profile);

}  // namespace migrate::discovery
