#pragma once

#include "runbooks/load/surroundings.hpp"

namespace migrate::load {

std::string read_step_id(const Record& record);  // a group's too
// `group` is the record of the group that it is in, or null.
Step read_step(const Record& record, const Record* group, const Surroundings& around, StepNotes& notes);

}  // namespace migrate::load
