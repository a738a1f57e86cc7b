#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/app/lone_step.hpp"
#include "orchestrator/app/secrets.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cli/terminal/output_view.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

// As with ssh, one word is shell text. Several are a command and its arguments, each kept as it is.
std::string command_text(const Names& words) {
  Names quoted;
  for (const auto& word : words) quoted.push_back(words.size() == 1 ? word : shell_quote(word));
  return join(quoted, " ");
}

Exit exec(const Invocation& invocation) {
  Migration migration = load_files(invocation.folder);
  select_hosts(migration.inventory, invocation.text("selector"));
  const std::string text = command_text(invocation.all("command"));
  Step step{.id = new_lone_step_id(),
            .action = RunAction{text},
            .hosts = invocation.text("selector"),
            .sudo = invocation.has("--sudo")};
  if (invocation.has("--timeout")) {
    const auto timeout = parse_duration(invocation.text("--timeout"));
    if (!timeout)
      throw Failure(Exit::usage, "--timeout: " + timeout.error().message, advice::command("migrate exec --help"));
    step.timeout = *timeout;
  }
  Workspace workspace(migration_folder(invocation), Access::ad_hoc, print_warning,
                      with_only(step, std::move(migration)));
  if (const auto name = secret_in(text, read_secrets(workspace.plan().runbook()))) {
    throw Failure(
        Exit::blocked,
        fmt::format("the command holds the secret {}, which would be stored with it; use a step and `env`", *name),
        advice::command("migrate exec --help"));
  }
  workspace.log().begin().record(
      {kLonePhase, step.id, Noted{"exec", fmt::format("on {}: {}", step.hosts, printable(text))}});
  RunResult result = drive_with_progress(invocation, workspace, {RunMode::exec, kLonePhase});
  const auto output = step_output(workspace.log(), {.step = step.id, .lane = Lane::ad_hoc});
  if (!invocation.json)
    print_output(workspace.log(), output, invocation.has("--diff") ? OutputStyle::differences : OutputStyle::whole);
  for (Obstacle& obstacle : result.outcome) {
    obstacle.message = obstacle.message.substr(0, obstacle.message.find('\n'));  // the rest is in the output above
    obstacle.next = {advice::command("migrate audit --step " + step.id)};
  }
  return answer(invocation, Value::Map{{"outputs", invocation.json ? output_json(workspace.log(), output) : Value()}},
                result.outcome);
}

}  // namespace

Command exec_command() {
  return {"exec",
          "Run a command on hosts, outside the runbook but in the audit log",
          {{"selector", "HOSTS", "A selector or node set", true},
           {"command", "COMMAND", "After --: a command and its arguments, or one piece of shell text", true, true},
           {"--sudo", "", "Run it with sudo -n"},
           {"--timeout", "DURATION", "End it after this long (default: 1h)"},
           {"--diff", "", "Show how the odd hosts differ from the majority"},
           fanout_argument()},
          {"migrate exec gpu -- uname -r", "migrate exec 'gpu[001-016]' --sudo -- 'dmesg | grep Xid'"},
          exec};
}

}  // namespace migrate::cli
