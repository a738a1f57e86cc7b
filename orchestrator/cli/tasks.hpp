#pragma once

#include <string>
#include <vector>

#include "orchestrator/cli/command.hpp"

namespace migrate::cli {

// The commands that serve one purpose, in the order in which a person needs them.
struct Task {
  std::string title;
  std::vector<const Command*> commands;  // each followed by its subcommands
};

// Every command once. Any that the table in tasks.cpp leaves out come last, under "Other", which fails a test.
const std::vector<Task>& all_tasks();

}  // namespace migrate::cli
