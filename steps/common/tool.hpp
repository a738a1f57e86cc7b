#pragma once

#include <string>

#include "steps/common/procedure.hpp"

namespace migrate::steps {

// Runs one program, for sole_output() to read. It has the step's time.
Command tool_command(std::string key, Effect effect, const Words& words, std::string host = "");

}  // namespace migrate::steps
