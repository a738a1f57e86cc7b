#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_exclude(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::run);
  const Names hosts = select_hosts(workspace.plan().inventory(), invocation.text("hosts"));
  const PhasePlan& phase = excluding_phase(invocation, workspace);
  return decide_and_answer(invocation, workspace, "exclude", phase.id(),
                           [&](const Authority& authority) { exclude(authority, phase, hosts); });
}

}  // namespace

Command exclude_command() {
  return {"exclude",
          "Take hosts out of every selector from now on",
          membership_arguments(),
          {"migrate exclude 'gpu[007,019]' --reason 'dead power supplies'"},
          run_exclude};
}

}  // namespace migrate::cli
