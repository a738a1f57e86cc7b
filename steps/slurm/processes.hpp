#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::slurm {

// Linux's numbers, which are the same on x86 and Arm. The controller's own may differ.
enum class Signal {
  hup = 1,
  interrupt = 2,
  quit = 3,
  ill = 4,
  abrt = 6,
  bus = 7,
  fpe = 8,
  usr1 = 10,
  segv = 11,
  usr2 = 12,
  term = 15,
  chld = 17,
  cont = 18,
  urg = 23,
};

// Those that a step may send, by name: "USR1".
const std::map<std::string, Signal>& sendable_signals();

// One process of a job, as processes.sh saw it.
struct Process {
  std::string node;
  std::string step;  // Slurm's: 0, batch, extern
  std::int64_t pid = 0;
  std::int64_t parent = 0;
  std::int64_t start_time = 0;  // tells it from a later process with the same pid
  std::uint32_t caught = 0;     // a bit for each signal that has a handler
  std::string blocked_in;       // the kernel function in which its main thread slept for a whole second; else empty
  std::string threads;          // their names, with commas between
  std::string rank;             // RANK and LOCAL_RANK in the environment that it started with; empty without both
  std::optional<std::int64_t> world_size;  // only when torchrun set it
  std::string command_line_sum;
  std::string name;
  std::string executable;
  std::string program;  // for Python its script, module or code

  bool catches(Signal signal) const { return ((caught >> (static_cast<unsigned>(signal) - 1)) & 1U) != 0; }
};

// An error unless each of the job's `node_count` nodes has answered in full.
Result<std::vector<Process>> read_processes(std::string_view output, std::size_t node_count);

}  // namespace migrate::steps::slurm
