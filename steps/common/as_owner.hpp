#pragma once

#include <string>
#include <string_view>

#include "steps/common/procedure.hpp"

namespace migrate::steps {

// A sectioned() script that may call `as_owner USER COMMAND...`.
std::string sectioned_with_owner(std::string_view script);

struct OwnerTool {
  std::string key;
  Effect effect = Effect::read;
  std::string owner;  // empty for the step's own account
  Words words;
  std::string input;
};

// Runs one program as a job's owner, and gives its output. `tool` names it in an error.
Result<std::string> run_as_owner(Procedure& procedure, const OwnerTool& call, std::string_view tool);

}  // namespace migrate::steps
