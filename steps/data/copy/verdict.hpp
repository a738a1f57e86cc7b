#pragma once

#include <string>

#include "steps/common/procedure.hpp"

namespace migrate::steps::data {

// "login01:/data/corpus", or the bucket.
std::string place_of_copy(const Context& context);

// The JSON that lead.py printed, if it is whole.
Result<Value> read_pass_report(const CommandResult& result);

// Turns that into findings and measurements.
void judge_pass(Procedure& procedure, const Value& report);

}  // namespace migrate::steps::data
