#pragma once

#include <string>

#include "orchestrator/engine/log/obstacles.hpp"
#include "steps/binding/migration.hpp"

// From the names that a person gives to the things that they name. Each throws a Failure with exit 2 when it cannot.
namespace migrate::app {

// Files that people wrote have errors. Each obstacle is one of them, with its place and source line.
class InvalidFiles : public Failure {
 public:
  InvalidFiles(const Diagnostics& diagnostics, const Advice& next);
};

Migration load_files(const std::string& folder);
std::string in_one_line(const Diagnostic& warning);

// A name without its wave will do where there is only one.
const Phase& find_phase(const Runbook& runbook, const std::string& id_or_name);
std::vector<const Phase*> find_waves(const Runbook& runbook, const std::string& id_or_name);
std::string find_step_or_group(const Runbook& runbook, const std::string& id);  // gives its whole id
Names select_hosts(const Inventory& inventory, const std::string& selector);

}  // namespace migrate::app
