#pragma once

#include <string>
#include <vector>

#include "orchestrator/cli/command.hpp"

namespace migrate::cli {

// The options that every command takes.
const std::vector<Argument>& common_arguments();

// Fills in `invocation` and returns the command to run, or null once help or the version has been printed.
const Command* parse_arguments(const std::vector<std::string>& words, Invocation& invocation);

}  // namespace migrate::cli
