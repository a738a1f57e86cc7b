#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_include(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::run);
  const Names hosts = select_hosts(workspace.plan().inventory(), invocation.text("hosts"));
  const PhasePlan& phase = including_phase(invocation, workspace);
  return decide_and_answer(invocation, workspace, "include", phase.id(),
                           [&](const Authority& authority) { include(authority, phase, hosts); });
}

}  // namespace

Command include_command() {
  return {"include",
          "Bring excluded hosts back, to catch up on the steps that they missed",
          membership_arguments(),
          {"migrate include gpu007 --reason 'power supply replaced'"},
          run_include};
}

}  // namespace migrate::cli
