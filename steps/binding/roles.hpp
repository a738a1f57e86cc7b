#pragma once

#include <string_view>

#include "base/lists.hpp"
#include "runbooks/load/load.hpp"

// `uses: scheduler.ROLE` stands for one kind under Slurm and another under Kubernetes, so one runbook serves both.
namespace migrate::steps {

Names role_names();                          // each with `scheduler.` before it
Names kinds_in_role(std::string_view role);  // one for each scheduler; none for a name that is no role's

// Puts the kind in the place of its role, and drops the parameters that are meant for other kinds: those of the role's
// other kinds, and those under `cluster`. What is left, and so the step's definition, is as if it had been written for
// this scheduler alone. False after an error.
bool fit_to_scheduler(Step& step, UsesAction& uses, load::StepNotes& notes, Diagnostics& diagnostics);

}  // namespace migrate::steps
