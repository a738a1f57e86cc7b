#include <fmt/core.h>

#include "inventory/node_set.hpp"
#include "orchestrator/app/follow_output.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cli/terminal/output_view.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit follow(const Invocation& invocation, Workspace& workspace, const OutputFilter& filter) {
  const auto on_line = [&](const std::string& host, std::string_view line, bool is_stderr) {
    if (invocation.json) {
      return print_json(Value::Map{{"host", host}, {"stream", is_stderr ? "stderr" : "stdout"}, {"line", line}});
    }
    print(host + ": ", Style::faint);
    print_line(line);
  };
  return follow_output(workspace, filter, {on_line, [] { show_live({}); }});
}

Exit logs(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::read);
  const StepPlan& step = workspace.step(invocation.text("step"));
  OutputFilter filter{step.id(), std::nullopt, invocation.has("--check") ? Lane::ad_hoc : Lane::live,
                      invocation.has("--all")};
  if (const auto hosts = named_hosts(invocation, workspace)) filter.hosts.emplace(hosts->begin(), hosts->end());
  if (invocation.has("--follow")) return follow(invocation, workspace, filter);

  const auto output = step_output(workspace.log(), filter);
  if (!invocation.json) {
    print_output(workspace.log(), output, invocation.has("--diff") ? OutputStyle::differences : OutputStyle::whole);
  }
  Names running;
  for (const auto& [id, attempt] : workspace.state().attempts) {
    if (attempt.step == step.id()) append(running, attempt.start.hosts);
  }
  std::vector<Obstacle> notes;
  if (!running.empty())
    notes.push_back({Exit::ok,
                     "it has not ended on " + fold_nodes(running),
                     {advice::command(fmt::format("migrate logs {} --follow", step.id()))}});
  if (running.empty() && output.empty())
    notes.push_back({Exit::ok, fmt::format("step {} has run no command", step.id()), {advice::status()}});
  return answer(
      invocation,
      Value::Map{{"step", step.id()}, {"outputs", invocation.json ? output_json(workspace.log(), output) : Value()}},
      notes);
}

}  // namespace

Command logs_command() {
  return {"logs",
          "Show a step's output, with hosts that printed the same folded together",
          {{"step", "STEP", "The step's id", true},
           {"--hosts", "HOSTS", "Only these hosts"},
           {"--diff", "", "Show how the odd hosts differ from the majority"},
           {"-f,--follow", "", "Show output as it comes"},
           {"--all", "", "Every attempt, not only the latest"},
           {"--check", "", "What it printed under `migrate check`"}},
          {"migrate logs kernel", "migrate logs versions --diff", "migrate logs copy --follow"},
          logs};
}

}  // namespace migrate::cli
