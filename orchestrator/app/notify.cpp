#include "orchestrator/app/notify.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/remote/process.hpp"

namespace migrate::app {

void notify(const Workspace& workspace, const engine::Event& event) {
  constexpr Duration kPatience = std::chrono::seconds(30);
  const std::string& hook = workspace.plan().runbook().notify;
  if (hook.empty()) return;
  Value notice = *parse_json(encode(event));
  notice.set("migration", workspace.plan().runbook().name);
  const std::string input = to_json(notice) + "\n";
  const auto result = remote::run_program({"sh", "-ec", hook}, kPatience, {input, workspace.folder().path});
  if (result && result->exit_code == 0) return;
  workspace.warn(
      "the notify hook failed: " +
      (result ? fmt::format("it exited {} {}", result->exit_code, trim(result->err)) : result.error().message));
}

}  // namespace migrate::app
