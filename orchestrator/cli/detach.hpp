#pragma once

#include <functional>
#include <string>

#include "orchestrator/cli/command.hpp"

namespace migrate::cli {

// Runs `work` in a process that outlives the terminal. Until it calls its argument, with the file that its output
// goes to from then on, it prints here and its exit code is this one's, so that a refusal is seen at once.
Exit run_detached(const Invocation& invocation,
                  const std::function<Exit(const std::function<void(const std::string& log)>& let_go)>& work);

}  // namespace migrate::cli
