#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_attest(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::decide);
  const PhasePlan& phase = workspace.phase(invocation.text("phase"));
  return decide_and_answer(invocation, workspace, "attest", phase.id(),
                           [&](const Authority& authority) { attest(authority, phase, invocation.text("id")); });
}

}  // namespace

Command attest_command() {
  return {"attest",
          "Give an owner's word for a criterion, or finish a manual step",
          with_decision_arguments({phase_argument(), {"id", "ID", "The criterion or manual step", true}}),
          {"migrate attest phase1 circuits --reason 'both carriers tested' --file test-record.pdf"},
          run_attest};
}

}  // namespace migrate::cli
