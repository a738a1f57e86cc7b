#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/lists.hpp"

// Reads a batch script as far as it takes to say what runs once its trainer has quit.
namespace migrate::steps::slurm {

// The script's commands in order, each as its words without their quotes. A pipeline is one command. The bodies of
// functions and here-documents are left out. Nothing for a script that no shell runs.
std::vector<Names> commands_in(std::string_view script);

// The commands after the one that trains, less those that only print or wait. `running` are the words of the job's
// processes, by which that one is told; without them it is the first launcher or Python.
Names commands_after_training(std::string_view script, const Names& running);

bool removes_files(std::string_view command);

}  // namespace migrate::steps::slurm
