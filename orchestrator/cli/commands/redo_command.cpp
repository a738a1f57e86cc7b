#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_redo(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::run);
  const StepPlan& step = workspace.step(invocation.text("step"));
  const auto hosts = named_hosts(invocation, workspace);
  return decide_and_answer(invocation, workspace, "redo", step.phase.id(),
                           [&](const Authority& authority) { redo(authority, step, hosts); });
}

}  // namespace

Command redo_command() {
  return {"redo",
          "Have a finished step run again, and reopen the gates that rest on it",
          with_decision_arguments({step_argument(), {"--hosts", "HOSTS", "Only on these hosts"}}),
          {"migrate redo driver --hosts gpu012 --reason 'reimaged'"},
          run_redo};
}

}  // namespace migrate::cli
