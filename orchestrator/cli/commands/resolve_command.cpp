#include <algorithm>

#include "inventory/node_set.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/items.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/log/enum_names.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

// A host that has left the inventory is still in the log, and may hold up a rollback.
Names hosts_to_resolve(const Invocation& invocation, const Workspace& workspace) {
  if (!invocation.has("--hosts")) return workspace.state().hosts;
  const std::string selector = invocation.text("--hosts");
  const auto named = expand_nodes(selector);
  const auto in_log = [&](const std::string& host) { return workspace.state().host_index.contains(host); };
  const bool only_in_log =
      !workspace.plan().inventory().select(selector) && named && !named->empty() && std::ranges::all_of(*named, in_log);
  return only_in_log ? *named : *named_hosts(invocation, workspace);
}

// Of a group's steps, the last that is unsettled for the item.
const StepPlan& step_to_resolve(const Workspace& workspace, const std::string& id, const std::string& item) {
  if (item.empty()) return workspace.step(id);
  const std::vector<const StepPlan*> steps = workspace.step_or_group(id);
  require_item(workspace.situation(), steps, item);
  const auto is_unsettled = [&](const StepPlan* step) {
    return (step->can_undo() || !is_set_back(workspace.state(), *step, item)) &&
           any_result(workspace.state(), {step}, item,
                      [](const HostProgress& one) { return one.is_open() || is_bad(one.state()); });
  };
  const auto last = std::find_if(steps.rbegin(), steps.rend(), is_unsettled);
  return last == steps.rend() ? *steps.back() : **last;
}

Exit run_resolve(const Invocation& invocation) {
  const std::string item = item_in(invocation);
  if (item.empty() && !invocation.has("--hosts")) {
    throw Failure(Exit::usage, "--hosts is required, unless --item is given",
                  advice::command("migrate resolve --help"));
  }
  Workspace workspace = open_workspace(invocation, Access::run);
  const StepPlan& step = step_to_resolve(workspace, invocation.text("step"), item);
  const Names hosts = hosts_to_resolve(invocation, workspace);
  const Resolution outcome = *enum_named<Resolution>(invocation.text("--outcome"));
  return decide_and_answer(invocation, workspace, "resolve", step.phase.id(),
                           [&](const Authority& authority) { resolve(authority, step, hosts, outcome, item); });
}

}  // namespace

Command resolve_command() {
  return {
      "resolve",
      "Say what became of a step that failed, or whose outcome is unknown",
      with_decision_arguments(
          {step_argument(),
           {"--hosts", "HOSTS", "Where; with --item, all its hosts unless given"},
           item_argument("Only for this item"),
           {"--outcome", "OUTCOME", "What you found; `retry` runs it again", true, false, {"ok", "failed", "retry"}}}),
      {"migrate resolve mount --hosts gpu003 --outcome ok --reason 'mounted; checked at the console'"},
      run_resolve};
}

}  // namespace migrate::cli
