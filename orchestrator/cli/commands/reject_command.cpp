#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_reject(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::decide);
  const PhasePlan& phase = workspace.phase(invocation.text("phase"));
  return decide_and_answer(invocation, workspace, "reject", phase.id(),
                           [&](const Authority& authority) { reject(authority, phase); }, {advice::status()});
}

}  // namespace

Command reject_command() {
  return {"reject",
          "Hold a gate until you approve it",
          with_decision_arguments({phase_argument()}),
          {"migrate reject phase4 --reason 'rack 7 still throttles'"},
          run_reject};
}

}  // namespace migrate::cli
