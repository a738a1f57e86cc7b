#pragma once

#include <string>
#include <vector>

#include "orchestrator/cli/requests.hpp"

// What the commands that record a decision share.
namespace migrate::cli {

void print_decisions(const std::vector<engine::Event>& events);  // and the gates that they reopened

// Makes the decision, says what was recorded, and advises `next`, or else the phase to run.
Exit decide_and_answer(const Invocation& invocation, app::Workspace& workspace, const std::string& action,
                       const std::string& phase, const app::Decide& decision, std::vector<Advice> next = {});

// Whether the phase has not passed, and every gate before it has.
bool is_up_next(const engine::State& state, const engine::PhasePlan& phase);

// The phase whose owner decides that hosts go, or come back.
const engine::PhasePlan& excluding_phase(const Invocation& invocation, const app::Workspace& workspace);
const engine::PhasePlan& including_phase(const Invocation& invocation, const app::Workspace& workspace);

std::vector<Argument> membership_arguments();  // of `exclude` and `include`

}  // namespace migrate::cli
