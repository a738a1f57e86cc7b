#pragma once

#include "runbooks/load/surroundings.hpp"

namespace migrate::load {

Step read_step(const Record& record, const Surroundings& around, StepNotes& notes);

}  // namespace migrate::load
