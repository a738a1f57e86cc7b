#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/pattern.hpp"
#include "steps/slurm/processes.hpp"

// Chooses the processes of a job that get a signal. Catching a signal is not surviving it: launchers and data loaders
// catch SIGTERM in order to end. So only the trainer's ranks get it, and only if they all have a handler.
namespace migrate::steps::slurm {

struct Targeting {
  Signal signal = Signal::usr1;
  std::optional<Pattern> programs;  // the user's word on which processes are the ranks
  bool skip_deaf_ranks = false;
};

struct Refusal {
  enum class Cause {
    no_handler,     // in any rank
    ranks_missing,  // some have no handler, or were not found
    ambiguous,      // the ranks cannot be told from other processes
  };
  Cause cause = Cause::no_handler;
  std::string why;
};

using Targets = std::vector<Process>;  // never empty

// `processes` are those on all the job's nodes.
std::variant<Targets, Refusal> choose_targets(const std::vector<Process>& processes, const Targeting& targeting);

}  // namespace migrate::steps::slurm
