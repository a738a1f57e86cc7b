#include <algorithm>

#include "inventory/node_set.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/log/enum_names.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

// A host that has left the inventory is still in the log, and may hold up a rollback.
Names hosts_to_resolve(const Invocation& invocation, const Workspace& workspace) {
  const std::string selector = invocation.text("--hosts");
  const auto named = expand_nodes(selector);
  const auto in_log = [&](const std::string& host) { return workspace.state().host_index.contains(host); };
  const bool only_in_log =
      !workspace.plan().inventory().select(selector) && named && !named->empty() && std::ranges::all_of(*named, in_log);
  return only_in_log ? *named : *named_hosts(invocation, workspace);
}

Exit run_resolve(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::run);
  const StepPlan& step = workspace.step(invocation.text("step"));
  const Names hosts = hosts_to_resolve(invocation, workspace);
  const Resolution outcome = *enum_named<Resolution>(invocation.text("--outcome"));
  return decide_and_answer(invocation, workspace, "resolve", step.phase.id(),
                           [&](const Authority& authority) { resolve(authority, step, hosts, outcome); });
}

}  // namespace

Command resolve_command() {
  return {
      "resolve",
      "Say what became of a step that failed, or whose outcome is unknown",
      with_decision_arguments(
          {step_argument(),
           {"--hosts", "HOSTS", "Where", true},
           {"--outcome", "OUTCOME", "What you found; `retry` runs it again", true, false, {"ok", "failed", "retry"}}}),
      {"migrate resolve mount --hosts gpu003 --outcome ok --reason 'mounted; checked at the console'"},
      run_resolve};
}

}  // namespace migrate::cli
