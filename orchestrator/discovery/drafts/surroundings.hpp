#pragma once

#include <map>
#include <string>

namespace migrate::discovery {

// What the drafts need to know of the migration's folder.
struct Surroundings {
  std::string name;                             // of the migration
  std::string ssh_config;                       // empty for the user's own
  std::string runbook;                          // the text of migration.yaml
  std::map<std::string, std::string> profiles;  // the text of each, by its path: "profiles/h100.yaml"
};

}  // namespace migrate::discovery
