#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/items.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_leave(const Invocation& invocation) {
  const std::string item = item_in(invocation);
  Workspace workspace = open_workspace(invocation, Access::run);
  const StepPlan& step = *workspace.step_or_group(invocation.text("step")).front();
  return decide_and_answer(invocation, workspace, "leave", step.phase.id(),
                           [&](const Authority& authority) { leave(authority, step, item); });
}

}  // namespace

Command leave_command() {
  return {"leave",
          "Let a group go on without one item that has nothing left to undo",
          with_decision_arguments({{"step", "STEP", "The group's id, or that of a step with for_each", true},
                                   item_argument("Which", true)}),
          {"migrate leave move --item llm --reason 'it goes with the next wave'"},
          run_leave};
}

}  // namespace migrate::cli
