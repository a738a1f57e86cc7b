#pragma once

#include <string>

#include "orchestrator/app/workspace.hpp"

// A step that runs outside the runbook, as the only one of a phase of its own.
namespace migrate::app {

inline constexpr const char* kLonePhase = "exec";

std::string new_lone_step_id();

// The migration's hosts and people, with that phase in place of its own and without its notify hook.
Migration with_only(const Step& step, Migration migration);

}  // namespace migrate::app
