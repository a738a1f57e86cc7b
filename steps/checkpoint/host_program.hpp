#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "steps/common/procedure.hpp"

namespace migrate::steps::checkpoint {

using PythonModules = std::vector<std::pair<std::string_view, std::string_view>>;  // name and source

// One script that holds all the modules, and runs their `main`. Each may import those before it.
std::string bundled(const PythonModules& modules);

// The same for a program that reads users' files. Where a share refuses root, it reads as the files' owner.
// Its command needs paths_to_read() in its environment.
std::string bundled_reader(PythonModules modules);
enum class Reach { paths_alone, all_below };
Variables paths_to_read(const Words& paths, Reach reach);

// The JSON that such a script printed. Its failure is the step's.
Value read_report(Procedure& procedure, const CommandResult& result);

Words printable_texts(const Value& list);

}  // namespace migrate::steps::checkpoint
