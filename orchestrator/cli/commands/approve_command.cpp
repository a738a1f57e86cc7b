#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_approve(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::decide);
  const PhasePlan& phase = workspace.phase(invocation.text("phase"));
  const StepPlan* step = workspace.plan().find_step(in_wave(invocation.text("--step"), phase.phase.wave));
  if (step == nullptr && invocation.has("--step")) step = &workspace.step(invocation.text("--step"));
  if (invocation.has("--digest") && invocation.text("--digest").empty()) {
    throw Failure(Exit::usage, "--digest is empty", advice::gate(phase.id()));
  }
  return decide_and_answer(invocation, workspace, "approve", phase.id(), [&](const Authority& authority) {
    approve(authority, phase, step, invocation.text("--digest"));
  });
}

}  // namespace

Command approve_command() {
  return {"approve",
          "Approve a gate as it stands, or an irreversible step",
          with_decision_arguments({phase_argument(),
                                   {"--step", "STEP", "Approve this irreversible step, not the gate"},
                                   {"--digest", "HASH", "Refuse unless this is still the digest that `gate` printed"}}),
          {"migrate approve phase2 --reason 'fabric report read'",
           "migrate approve phase6 --step release --as ana --key ~/.ssh/id_ed25519 --reason 'soak is over'"},
          run_approve};
}

}  // namespace migrate::cli
