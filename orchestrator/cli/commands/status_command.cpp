#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"
#include "orchestrator/engine/readiness/item_notices.hpp"
#include "orchestrator/report/item_table.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;
using report::cell_of;
using report::excluded_hosts;
using report::Overview;

void print_steps(const Situation& situation, const PhasePlan& phase, PhaseState state) {
  if (phase.steps.empty()) return;
  print_line("\n" + title_of(phase.phase), Style::strong);
  Table steps;
  const auto flush = [&] {
    if (!steps.rows.empty()) print_table(std::exchange(steps, {}), 2);
  };
  const StepPlan* running = nullptr;
  for (const StepPlan& step : phase.steps) {
    if (report::heads_items(step)) {
      flush();
      print_items(situation, step);
    } else if (!step.has_separate_items()) {
      append(steps.rows, step_rows(situation, step));
    }
    if (running == nullptr &&
        any_host(situation.state.step(step.id()), [](const HostProgress& progress) { return progress.is_open(); }))
      running = &step;
  }
  flush();
  const bool undoing = situation.state.phase(phase.id()).rolling_back();
  if (running == nullptr || state != PhaseState::running || (running->has_separate_items() && !undoing)) return;
  print_line();
  for (const report::Row& row :
       live_rows(situation, *running, situation.state.step(running->id()).timed_from, undoing)) {
    for (const report::Cell& cell : row) print(cell.text, cell.style);
    print_line();
  }
}

void print_status(const Situation& situation, const Overview& overview, const std::vector<CommandProgress>& progress,
                  bool all_steps) {
  const Runbook& runbook = situation.plan.runbook();
  print_line((situation.state.migration.rehearsal ? "rehearsal of " : "") + runbook.name +
                 (runbook.title.empty() ? "" : ": " + runbook.title),
             Style::strong);
  if (const std::vector<Round>& rounds = situation.state.rounds; !rounds.empty()) {
    print_line(fmt::format("round {}, after head {}", rounds.back().label, rounds.back().previous_head.substr(0, 12)),
               Style::faint);
  }
  Table phases{{"phase", "state", "owner", "title"}};
  for (const PhasePlan& phase : situation.plan.phases()) {
    const PhaseState state = overview.statuses[phases.rows.size()].state;
    phases.rows.push_back({phase.id(), cell_of(state), phase.phase.owner.empty() ? "-" : phase.phase.owner,
                           phase.phase.title.empty() ? phase.phase.name : phase.phase.title});
  }
  print_table(phases, 2);
  std::size_t index = 0;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const PhaseState state = overview.statuses[index++].state;
    if (all_steps || (situation.state.phase(phase.id()).begun() && state != PhaseState::passed))
      print_steps(situation, phase, state);
    for (const report::Row& row : progress_rows(situation, phase.id(), progress)) print_line(row.front().text);
  }
  print_line();
  if (!situation.state.excluded.empty())
    print_wrapped("excluded: " + excluded_hosts(situation.state), 0, Style::warning);
  if (!overview.frozen.empty()) {
    print_wrapped(
        fmt::format("edited since production stopped, and kept as passed: {}. `redo` a step there to apply the edits",
                    join(overview.frozen, ", ")),
        0, Style::faint);
  }
  print_kept_changes(kept_changes(situation));
  for (const PhasePlan& phase : situation.plan.phases())
    std::ranges::for_each(item_notices(situation, phase), print_notice);
  for (const DowntimeClock& clock : downtimes(situation)) {
    const report::Cell told = cell_of(clock);
    print_wrapped("downtime: " + told.text, 0, told.style);
  }
  for (const DueItem& item : outstanding(situation)) {
    print_wrapped(fmt::format("{}: {} {} from {}, due {}", item.late ? "late" : "due", item.phase, item.id, item.layer,
                              format_time(item.due)),
                  0, item.late ? Style::bad : Style::faint);
  }
}

Exit status(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::read);
  for (Seq shown = -1;; pause_for(std::chrono::seconds(1))) {
    // In this order, a run that has just ended is never taken for one that was killed.
    const bool run_alive = workspace.locks().migration_is_in_use();
    const Names in_use = workspace.phases_in_use();
    workspace.log().refresh();
    const bool redraws = invocation.has("--watch") && on_terminal() && !invocation.json;
    if (redraws || std::exchange(shown, workspace.state().seq) != workspace.state().seq || !run_alive) {
      const Situation situation = workspace.situation();
      const Overview overview = report::overview_of(situation, in_use);
      if (redraws) clear_screen();
      const std::vector<CommandProgress> progress = read_progress(workspace.log().folder(), workspace.state());
      if (!invocation.json) print_status(situation, overview, progress, invocation.has("--steps"));
      Value json = invocation.json ? status_json(situation, overview) : Value();
      if (invocation.json && !progress.empty()) json.set("progress", progress_json(progress));
      describe_only(invocation, json, overview.obstacles);
      show_live({});
    }
    // A person keeps watching until Ctrl-C; a script gets its answer when the run has ended.
    if (!redraws && (!invocation.has("--watch") || !run_alive)) return Exit::ok;
  }
}

}  // namespace

Command status_command() {
  return {"status",
          "Show where each phase stands, and what to run next",
          {{"--steps", "", "List the steps of every phase"},
           {"--watch", "", "Keep showing it; in a pipe, until the run has ended"}},
          {"migrate status", "migrate status --watch"},
          status};
}

}  // namespace migrate::cli
