#include "orchestrator/cli/notify.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/cli/console.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/remote/process.hpp"

namespace migrate::cli {

void notify(const Session& session, const engine::Entry& entry) {
  constexpr Duration kPatience = std::chrono::seconds(30);
  const std::string& hook = session.plan().runbook().notify;
  if (hook.empty()) return;
  Value event = *parse_json(encode(entry));
  event.set("migration", session.plan().runbook().name);
  const std::string path = session.ledger().folder() + "/last-notice.json";
  std::string trouble;
  try {
    write_file(path, to_json(event) + "\n");
    const auto result = remote::run_program(
        {"sh", "-c", R"(exec <"$2" && cd "$1" && exec sh -ec "$3")", "sh", session.invocation().folder, path, hook},
        kPatience);
    if (!result) trouble = result.error().message;
    if (result && result->exit_code != 0)
      trouble = fmt::format("it exited {} {}", result->exit_code, trim(result->err));
  } catch (const Failure& failure) {
    trouble = failure.what();
  }
  if (!trouble.empty()) print_warning("the notify hook failed: " + trouble);
}

}  // namespace migrate::cli
