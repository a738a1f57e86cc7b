#include <fmt/core.h>

#include "inventory/node_set.hpp"
#include "orchestrator/app/follow_output.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cli/terminal/output_view.hpp"
#include "orchestrator/engine/decisions/items.hpp"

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

// A group's steps are shown one after the other, each under its name.
std::vector<OutputBlock> output_of(const Workspace& workspace, const std::vector<const StepPlan*>& steps,
                                   OutputFilter filter) {
  std::vector<OutputBlock> all;
  for (const StepPlan* step : steps) {
    filter.step = step->id();
    for (OutputBlock& block : step_output(workspace.log(), filter)) {
      if (steps.size() > 1) block.label = step->id() + ", " + block.label;
      all.push_back(std::move(block));
    }
  }
  return all;
}

Exit logs(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::read);
  const std::vector<const StepPlan*> steps = workspace.step_or_group(invocation.text("step"));
  const std::string& id = steps.size() > 1 ? steps.front()->group_id() : steps.front()->id();
  OutputFilter filter{id, std::nullopt, invocation.has("--check") ? Lane::ad_hoc : Lane::live, invocation.has("--all"),
                      item_in(invocation)};
  if (!filter.item.empty() && !filter.every_attempt) require_item(workspace.situation(), steps, filter.item);
  if (const auto hosts = named_hosts(invocation, workspace)) filter.hosts.emplace(hosts->begin(), hosts->end());
  if (invocation.has("--follow")) return follow(invocation, workspace, filter);

  const auto output = output_of(workspace, steps, filter);
  if (!invocation.json) {
    print_output(workspace.log(), output, invocation.has("--diff") ? OutputStyle::differences : OutputStyle::whole);
  }
  Names running;
  std::string running_step;
  for (const auto& [seq, attempt] : workspace.state().attempts) {
    if (!has(ids_of(steps), attempt.step) || !filter.takes_item(attempt.start.item)) continue;
    append(running, attempt.start.hosts);
    running_step = attempt.step;
  }
  std::vector<Obstacle> notes;
  if (!running.empty())
    notes.push_back(
        {Exit::ok,
         "it has not ended on " + fold_nodes(running),
         {advice::for_item(advice::command(fmt::format("migrate logs {} --follow", running_step)), filter.item)}});
  if (running.empty() && output.empty())
    notes.push_back({Exit::ok, fmt::format("step {} has run no command", id), {advice::status()}});
  return answer(invocation,
                Value::Map{{"step", id}, {"outputs", invocation.json ? output_json(workspace.log(), output) : Value()}},
                notes);
}

}  // namespace

Command logs_command() {
  return {"logs",
          "Show a step's output, with hosts that printed the same folded together",
          {{"step", "STEP", "The step's id, or a group's", true},
           item_argument("Only this item"),
           {"--hosts", "HOSTS", "Only these hosts"},
           {"--diff", "", "Show how the odd hosts differ from the majority"},
           {"-f,--follow", "", "Show output as it comes"},
           {"--all", "", "Every attempt, not only the latest"},
           {"--check", "", "What it printed under `migrate check`"}},
          {"migrate logs kernel", "migrate logs versions --diff", "migrate logs copy --follow"},
          logs};
}

}  // namespace migrate::cli
