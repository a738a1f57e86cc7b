#include "steps/common/tool.hpp"

#include "steps/common/sections.hpp"
#include "steps/common/tool.sh.hpp"

namespace migrate::steps {

Command tool_command(std::string key, Effect effect, const Words& words, std::string host) {
  return {.key = std::move(key),
          .host = std::move(host),
          .effect = effect,
          .script = sectioned(embedded::steps_common_tool_sh),
          .env = {{"WORDS", quoted(words)}}};
}

}  // namespace migrate::steps
