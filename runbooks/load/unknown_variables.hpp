#pragma once

#include <vector>

#include "runbooks/load/record.hpp"

namespace migrate::load {

// The keys of the last file of `vars` that no earlier file declares and nothing looks up. Such a key is mostly a
// misspelt one, which would leave a default in force. Reports them as errors if `check_vars` says so, and otherwise
// gives them as warnings. Call it once the whole runbook has been read.
std::vector<Diagnostic> check_variables(const Record* check_vars, const Variables& variables, Diagnostics& diagnostics);

}  // namespace migrate::load
