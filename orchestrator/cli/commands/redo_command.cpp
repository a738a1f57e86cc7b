#include <fmt/core.h>

#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/items.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_redo(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::run);
  const std::string item = item_in(invocation);
  const auto steps = item.empty() ? std::vector{&workspace.step(invocation.text("step"))}
                                  : workspace.step_or_group(invocation.text("step"));
  const StepPlan& step = *steps.front();
  const auto hosts = named_hosts(invocation, workspace);
  if (!item.empty()) require_item(workspace.situation(), steps, item);
  const bool afresh = !item.empty() && (steps.size() > 1 || is_set_back(workspace.state(), step, item));
  if (afresh && hosts) {
    throw Failure(Exit::usage, fmt::format("{} starts afresh on all its hosts, so leave --hosts out", item),
                  advice::for_item(advice::redo(step.group_id()), item));
  }
  return decide_and_answer(invocation, workspace, "redo", step.phase.id(), [&](const Authority& authority) {
    afresh ? restart(authority, step, item) : redo(authority, step, hosts, item);
  });
}

}  // namespace

Command redo_command() {
  return {"redo",
          "Have a finished step run again, and reopen the gates that rest on it",
          with_decision_arguments(
              {step_argument(),
               {"--hosts", "HOSTS", "Only on these hosts"},
               item_argument("Only for this item; with a group, or one that failed or was left, it starts afresh")}),
          {"migrate redo driver --hosts gpu012 --reason 'reimaged'",
           "migrate redo move --item llm --reason 'its image is there now'"},
          run_redo};
}

}  // namespace migrate::cli
