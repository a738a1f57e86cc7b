#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"
#include "orchestrator/remote/owned_fd.hpp"

// Running a program on the controller, and waiting for it. The first argument is looked up in PATH.
namespace migrate::remote {

struct RunOptions {
  std::string input;   // its standard input
  std::string folder;  // empty for this process's own
};

struct ProgramResult {
  int exit_code = 0;  // 128 + N for signal N
  std::string out;
  std::string err;
};

// The program cannot reach the terminal. It is an error if it does not start, or if it does not end in time; then it
// is killed with its process group.
Result<ProgramResult> run_program(const std::vector<std::string>& arguments, Duration time_limit,
                                  const RunOptions& options = {});

// The program shares this process's terminal and streams, so it may ask for a passphrase. Gives its exit code.
Result<int> run_on_terminal(const std::vector<std::string>& arguments);

// Waits for a process that this one has forked, and gives its exit code.
Result<int> wait_for_child(int pid);

}  // namespace migrate::remote
