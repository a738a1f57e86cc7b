#pragma once

#include <string>
#include <vector>

#include "orchestrator/cli/command.hpp"
#include "steps/binding/migration.hpp"

// From what the operator typed to the things that it names. Each throws a Failure with exit 2 when it cannot.
namespace migrate::cli {

Migration load(const Invocation& invocation);

[[noreturn]] void reject_files(const Invocation& invocation, const Diagnostics& diagnostics, const std::string& next);

const Phase& find_phase(const Runbook& runbook, const std::string& id_or_name);
const Step& find_step(const Runbook& runbook, const std::string& id);
std::vector<std::string> select_hosts(const Inventory& inventory, const std::string& selector);

}  // namespace migrate::cli
