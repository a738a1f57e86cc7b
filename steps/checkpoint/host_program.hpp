#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "steps/common/procedure.hpp"

namespace migrate::steps::checkpoint {

using PythonModules = std::vector<std::pair<std::string_view, std::string_view>>;  // name and source

// One script that holds all the modules, and runs the last one's `main`. Each may import those before it.
std::string bundled(const PythonModules& modules);

// The JSON that such a script printed. Its failure is the step's.
Value read_report(Procedure& procedure, const CommandResult& result);

Words printable_texts(const Value& list);

}  // namespace migrate::steps::checkpoint
