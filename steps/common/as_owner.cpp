#include "steps/common/as_owner.hpp"

#include <fmt/core.h>

#include "steps/common/as_owner.sh.hpp"
#include "steps/common/owner_tool.sh.hpp"
#include "steps/common/sections.hpp"

namespace migrate::steps {

std::string sectioned_with_owner(std::string_view script) {
  return sectioned(fmt::format("{}\n{}", embedded::steps_common_as_owner_sh, script));
}

Result<std::string> run_as_owner(Procedure& procedure, const OwnerTool& call, std::string_view tool) {
  const auto& result =
      procedure.run({.key = call.key,
                     .effect = call.effect,
                     .script = sectioned_with_owner(embedded::steps_common_owner_tool_sh),
                     .env = {{"WORDS", quoted(call.words)}, {"OWNER", call.owner}, {"INPUT", call.input}},
                     .timeout = std::chrono::minutes(5)});
  return sole_output(result, tool);
}

}  // namespace migrate::steps
