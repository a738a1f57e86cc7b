#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "orchestrator/engine/run/rollback_scope.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

void warn_of_edited_changes(const Situation& situation, const PhasePlan& phase) {
  const Names phases = phases_rolled_back_with(phase);
  for (const KeptChange& kept : kept_changes(situation)) {
    if (!has(phases, kept.step->phase.id()) || !kept.step->can_undo()) continue;
    print_warning(fmt::format(
        "step {} has been edited since it ran on {}. Its undo is today's, and is given the `env` that the step had",
        kept.step->id(), fold_nodes(kept.hosts)));
  }
}

Exit show_rollback(const Invocation& invocation) {
  const Workspace workspace = open_workspace(invocation, Access::read);
  const PhasePlan& phase = workspace.phase(invocation.text("phase"));
  Table table{{"step", "hosts", "undo"}};
  Value::List steps;
  for (const ChangeToUndo& change : changes_to_undo(workspace.situation(), phase)) {
    const std::string hosts = fold_nodes(change.hosts);
    const std::string undo = !change.can_be_undone()  ? ""
                             : change.plan->step.undo ? std::string(trim(change.plan->step.undo->text))
                                                      : "that of " + change.plan->kind->name;
    table.rows.push_back(
        {change.step, hosts, undo.empty() ? report::Cell("none: the change stays", Style::warning) : undo});
    steps.emplace_back(Value::Map{{"id", change.step}, {"hosts", hosts}, {"undo", undo.empty() ? Value() : undo}});
  }
  const Names phases = phases_rolled_back_with(phase);
  if (!invocation.json) {
    print_line(fmt::format("A rollback would void {}{}", join(phases, ", "),
                           table.rows.empty() ? ", and has nothing to undo." : ", and take these in order:"));
    if (!table.rows.empty()) print_table(table, 2);
  }
  warn_of_edited_changes(workspace.situation(), phase);
  auto obstacles = points_of_no_return(workspace.situation(), phase);
  if (obstacles.empty()) obstacles.push_back({Exit::ok, "", {advice::rollback(phase.id())}});
  return answer(invocation, Value::Map{{"phases", Value::list_of(phases)}, {"steps", steps}}, obstacles);
}

Exit rollback(const Invocation& invocation) {
  if (invocation.has("--dry-run")) return show_rollback(invocation);
  if (!invocation.has("--reason"))
    throw Failure(Exit::usage, "--reason is required", advice::command("migrate rollback --help"));
  Workspace workspace = open_workspace(invocation, Access::run);
  const PhasePlan& phase = workspace.phase(invocation.text("phase"));
  decide(workspace, decision_request(invocation), "rollback", phase.id(),
         [&](const Authority& authority) { begin_rollback(authority, phase); });
  warn_of_edited_changes(workspace.situation(), phase);
  RunResult result =
      drive_with_progress(invocation, workspace, {RunMode::rollback, phase.id(), invocation.has("--retry-failed")});
  append(result.outcome, result.undo_warnings);
  if (gravest(result.outcome) == Exit::ok) {
    if (!invocation.json)
      print_line(fmt::format("{} is rolled back; its results and decisions are void", phase.id()), Style::good);
    result.outcome.push_back({Exit::ok, "", {advice::run(phase.id())}});
  }
  return answer(invocation, run_json(workspace.situation(), phase, nullptr), result.outcome);
}

}  // namespace

Command rollback_command() {
  return {"rollback",
          "Undo a phase and all after it, last step first",
          with_decision_arguments({{"phase", "PHASE", "The earliest phase to undo", true},
                                   {"--dry-run", "", "Show what would be undone, and do nothing"},
                                   {"--retry-failed", "", "Run failed or lost undos again"},
                                   fanout_argument()},
                                  false),
          {"migrate rollback phase3 --dry-run", "migrate rollback phase3 --reason 'the fabric is not stable'"},
          rollback};
}

}  // namespace migrate::cli
