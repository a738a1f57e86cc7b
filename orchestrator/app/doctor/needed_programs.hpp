#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>

#include "orchestrator/engine/plan/step_view.hpp"

// Which programs a runbook's steps run on which hosts. No I/O.
namespace migrate::app {

// What decides where a step finds its programs.
struct ProgramSearch {
  bool sudo = false;
  std::optional<std::string> path;  // PATH in the step's `env`
  auto operator<=>(const ProgramSearch&) const = default;
};

using StepsByProgram = std::map<std::string, Names>;  // a program may be "a|b", when either will do
// Has an entry for each search that a step makes on the host, even if the step names no program.
using HostNeeds = std::map<ProgramSearch, StepsByProgram>;

// By host. A step counts unless it is switched off: its `when` is known not to hold, or a rehearsal leaves it out. A
// value that is not known yet, such as a later step's result, counts as absent.
std::map<std::string, HostNeeds> needed_programs(const engine::Situation& situation);

// The hosts that only steps which are switched off would contact, such as cloud nodes that have no SSH.
Names idle_hosts(const engine::Situation& situation);

}  // namespace migrate::app
