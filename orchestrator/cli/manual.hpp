#pragma once

#include <string>
#include <vector>

#include "orchestrator/cli/command.hpp"
#include "runbooks/model/runbook.hpp"

// What is made from the commands' declarations besides parsing and help.
namespace migrate::cli {

std::string man_page();

// What could follow `words`, the last of which is the one being typed. `runbook` is null when it does not load.
std::vector<std::string> completions(const std::vector<std::string>& words, const Runbook* runbook);

}  // namespace migrate::cli
