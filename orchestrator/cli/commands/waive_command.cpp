#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_waive(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::decide);
  const PhasePlan& phase = workspace.phase(invocation.text("phase"));
  const auto hosts = named_hosts(invocation, workspace);
  return decide_and_answer(invocation, workspace, "waive", phase.id(),
                           [&](const Authority& authority) { waive(authority, phase, invocation.text("id"), hosts); });
}

}  // namespace

Command waive_command() {
  return {"waive",
          "Accept the failures that a criterion shows now",
          with_decision_arguments(
              {phase_argument(), {"id", "ID", "The criterion", true}, {"--hosts", "HOSTS", "Only on these hosts"}}),
          {"migrate waive phase2 one-kernel --hosts gpu007 --reason 'reimaged next week'"},
          run_waive};
}

}  // namespace migrate::cli
