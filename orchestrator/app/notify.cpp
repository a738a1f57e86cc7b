#include "orchestrator/app/notify.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "orchestrator/app/secrets.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/run/attempt_outcome.hpp"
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
  if (!result) return workspace.warn("the notify hook failed: " + result.error().message);
  // The hook inherits the secrets, and a detached run's warnings go into a file.
  const Runbook& runbook = workspace.plan().runbook();
  const engine::Secrets secrets = read_secrets(runbook);
  const std::string errors =
      secrets.size() == runbook.secrets.size() ? engine::scrub(std::string(trim(result->err)), secrets) : "";
  workspace.warn(fmt::format("the notify hook failed: it exited {} {}", result->exit_code, errors));
}

}  // namespace migrate::app
