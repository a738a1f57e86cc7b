#include <fmt/core.h>

#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

// --phase chooses among the phases that are open side by side. It does not hand the decision to any other's owner.
const PhasePlan& deciding_phase(const Invocation& invocation, const Workspace& workspace) {
  const PhasePlan& current = current_phase(workspace.situation());
  const PhasePlan& named = invocation.has("--phase") ? workspace.phase(invocation.text("--phase")) : current;
  if (&named == &current || is_up_next(workspace.state(), named)) return named;
  throw Failure(
      Exit::blocked,
      fmt::format("{} is not being worked on, so this is for the owner of {} to decide", named.id(), current.id()),
      advice::status());
}

Exit run_exclude(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::run);
  const Names hosts = select_hosts(workspace.plan().inventory(), invocation.text("hosts"));
  const PhasePlan& phase = deciding_phase(invocation, workspace);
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
