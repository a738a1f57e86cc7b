#pragma once

#include <string>
#include <vector>

#include "runbooks/load/surroundings.hpp"

namespace migrate::load {

Due read_due(const Record& record);
Comparison read_condition(const Record& record);
bool is_false_already(const Comparison& condition);

// `own_step` is the step whose `expect` it is, or empty in a gate.
std::vector<Criterion> read_criteria(const std::vector<Record>& records, const Surroundings& around,
                                     const std::string& own_step);

}  // namespace migrate::load
