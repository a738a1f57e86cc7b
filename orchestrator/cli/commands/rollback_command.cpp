#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"
#include "orchestrator/engine/decisions/items.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"
#include "orchestrator/engine/run/rollback_scope.hpp"
#include "runbooks/model/wave_names.hpp"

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

// The last wave first.
std::vector<const PhasePlan*> phases_to_roll_back(const Invocation& invocation, const Workspace& workspace) {
  std::vector<const PhasePlan*> waves = workspace.waves_of(invocation.text("phase"));
  if (invocation.has("--item")) {
    std::erase_if(waves, [&](const PhasePlan* wave) {
      return changes_to_undo(workspace.situation(), *wave, item_in(invocation)).empty();
    });
    return {waves.size() == 1 ? waves.front() : &workspace.phase(invocation.text("phase"))};
  }
  const PhasePlan* first = waves.front();
  std::erase_if(waves, [&](const PhasePlan* wave) { return begun_phases_from(workspace.state(), *wave).empty(); });
  std::ranges::reverse(waves);
  return waves.empty() ? std::vector{first} : waves;
}

Exit show_rollback(const Invocation& invocation) {
  const Workspace workspace = open_workspace(invocation, Access::read);
  const std::string item = item_in(invocation);
  Table table{{"step", "hosts", "undo"}};
  Value::List steps;
  Names phases;
  std::vector<Obstacle> obstacles;
  for (const PhasePlan* phase : phases_to_roll_back(invocation, workspace)) {
    if (!item.empty()) require_item(workspace.situation(), item_steps_from(*phase), item);
    for (const ChangeToUndo& change : changes_to_undo(workspace.situation(), *phase, item)) {
      if (change.plan != nullptr && has(phases, change.plan->phase.id())) continue;
      const std::string hosts = fold_nodes(change.hosts);
      const std::string undo = !change.can_be_undone()  ? ""
                               : change.plan->step.undo ? std::string(trim(change.plan->step.undo->text))
                                                        : "that of " + change.plan->kind->name;
      table.rows.push_back(
          {change.step, hosts, undo.empty() ? report::Cell("none: the change stays", Style::warning) : undo});
      steps.emplace_back(Value::Map{{"id", change.step}, {"hosts", hosts}, {"undo", undo.empty() ? Value() : undo}});
    }
    for (const auto& id : phases_rolled_back_with(*phase)) {
      if (!has(phases, id)) phases.push_back(id);
    }
    warn_of_edited_changes(workspace.situation(), *phase);
    append(obstacles, points_of_no_return(workspace.situation(), *phase, item));
  }
  if (!invocation.json) {
    print_line(fmt::format("A rollback would {} {}{}", item.empty() ? "void" : "leave " + item + " behind in",
                           join(phases, ", "),
                           table.rows.empty() ? ", and has nothing to undo." : ", and take these in order:"));
    if (!table.rows.empty()) print_table(table, 2);
  }
  if (obstacles.empty()) {
    const std::vector<const PhasePlan*> waves = workspace.waves_of(invocation.text("phase"));
    obstacles.push_back(
        {Exit::ok,
         "",
         {advice::for_item(advice::rollback(waves.size() == 1 ? waves[0]->id() : without_wave(waves[0]->id())),
                           item)}});
  }
  return answer(invocation, Value::Map{{"phases", Value::list_of(phases)}, {"steps", steps}}, obstacles);
}

// A run of the phase may have failed in an `auto` one before it. Whoever then rolls it back has what they want.
bool stopped_short_of(const State& state, const PhasePlan& phase) {
  return begun_phases_from(state, phase).empty() && std::ranges::any_of(phase.before, [&](const PhasePlan* earlier) {
           return earlier->phase.automatic && state.phase(earlier->id()).begun();
         });
}

std::vector<Obstacle> roll_back(const Invocation& invocation, Workspace& workspace, const PhasePlan& phase,
                                const std::vector<const PhasePlan*>& all) {
  if (!invocation.has("--item") && stopped_short_of(workspace.state(), phase)) {
    return {{Exit::ok,
             fmt::format("{} has not begun, so there is nothing to undo", phase.id()),
             {advice::run(phase.id())}}};
  }
  Order order{RunMode::rollback, phase.id(), invocation.has("--retry-failed")};
  order.item = item_in(invocation);
  take_locks(workspace, order);
  decide(workspace, decision_request(invocation), "rollback", phase.id(), [&](const Authority& authority) {
    begin_rollback(authority, phase, order.item);
    // Rule 8: at the outset, for the waves that are still to come too.
    for (const PhasePlan* wave : all) {
      if (auto crossed = points_of_no_return(authority.situation(), *wave, order.item); !crossed.empty())
        throw Failure(std::move(crossed));
    }
  });
  warn_of_edited_changes(workspace.situation(), phase);
  RunResult result = drive_with_progress(invocation, workspace, order);
  append(result.outcome, result.undo_warnings);
  if (gravest(result.outcome) != Exit::ok) return result.outcome;
  if (!invocation.json) {
    print_line(order.item.empty()
                   ? fmt::format("{} is rolled back; its results and decisions are void", phase.id())
                   : fmt::format("item {} is rolled back, and is left behind from {} on", order.item, phase.id()),
               Style::good);
  }
  result.outcome.push_back(order.item.empty() ? Obstacle{Exit::ok, "", {advice::run(phase.id())}}
                                              : what_follows(workspace));
  return result.outcome;
}

Exit rollback(const Invocation& invocation) {
  if (invocation.has("--dry-run")) return show_rollback(invocation);
  if (!invocation.has("--reason"))
    throw Failure(Exit::usage, "--reason is required", advice::command("migrate rollback --help"));
  Workspace workspace = open_workspace(invocation, Access::run);
  const std::vector<const PhasePlan*> phases = phases_to_roll_back(invocation, workspace);
  const Seq began = workspace.state().seq;
  std::vector<Obstacle> outcome;
  for (const PhasePlan* phase : phases) {
    append(outcome, roll_back(invocation, workspace, *phase, phases));
    if (gravest(outcome) == Exit::interrupted || last_abort(workspace.state(), phase->id()).seq > began) break;
  }
  return answer(invocation, run_json(workspace.situation(), *phases.back(), nullptr), outcome);
}

}  // namespace

Command rollback_command() {
  return {"rollback",
          "Undo a phase and all after it, last step first",
          with_decision_arguments({{"phase", "PHASE", "The earliest phase to undo", true},
                                   item_argument("Undo only this item, and leave it behind"),
                                   {"--dry-run", "", "Show what would be undone, and do nothing"},
                                   {"--retry-failed", "", "Run failed or lost undos again"},
                                   fanout_argument()},
                                  false),
          {"migrate rollback phase3 --dry-run", "migrate rollback phase3 --reason 'the fabric is not stable'",
           "migrate rollback phase3 --item llm --reason 'it diverges'"},
          rollback};
}

}  // namespace migrate::cli
