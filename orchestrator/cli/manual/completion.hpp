#pragma once

#include <string>
#include <vector>

#include "runbooks/model/runbook.hpp"

namespace migrate::cli {

// What could follow `words`, the last of which is the one being typed. `runbook` is null when it does not load.
std::vector<std::string> completions(const std::vector<std::string>& words, const Runbook* runbook);

}  // namespace migrate::cli
