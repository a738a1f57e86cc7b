#include "orchestrator/cli/run_phases.hpp"

#include <fmt/core.h>

#include "orchestrator/app/json_views.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/detach.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;
using LetGo = std::function<void(const std::string& log)>;

Exit run_in_turn(const Invocation& invocation, ChoosePhases choose, const LetGo& let_go) {
  // Bad usage is found before the lock is taken or anything is written.
  EditWatch edits(invocation.folder);
  Migration migration = edits.load();
  if (invocation.has("phase")) find_phase(migration.runbook, invocation.text("phase"));
  fanout_of(invocation);

  Workspace workspace(migration_folder(invocation), Access::run, print_warning, std::move(migration));
  const auto on_admitted = [&] {
    if (let_go) let_go(workspace.log().folder() + "/run.log");
  };
  std::vector<Obstacle> outcome;
  Value json;
  Names done;
  bool retry_failed = invocation.has("--retry-failed");
  while (true) {
    if (edits.needs_loading()) workspace.replace_files(edits.load());
    const std::vector<const PhasePlan*> phases = choose(invocation, workspace);
    const auto next = std::ranges::find_if(phases, [&](const PhasePlan* one) { return !has(done, one->id()); });
    if (next == phases.end()) break;
    const PhasePlan* phase = *next;
    const bool had_passed = workspace.state().phase(phase->id()).passed();
    Order order{RunMode::run, phase->id(), retry_failed};
    if (!had_passed) order.by = sign_for_run(workspace, decision_request(invocation), *phase, order.retry_failed);
    const RunResult result = drive_with_progress(invocation, workspace, std::move(order), on_admitted, &edits);
    // Going on after an edit is not a second request to repeat what has failed.
    const bool goes_on = stopped_only_for_an_edit(result.outcome);
    retry_failed = !goes_on && invocation.has("--retry-failed");
    if (goes_on && !invocation.json) print_line("the files have been edited; reading them again", Style::warning);
    if (goes_on) continue;
    done.push_back(phase->id());
    outcome = result.outcome;
    if (invocation.json) json = run_json(workspace.situation(), *phase, result.gate ? &*result.gate : nullptr);
    if (!invocation.json && result.gate) print_criteria(result.gate->criteria, false);
    if (!outcome.empty()) break;
    if (!invocation.json) {
      print_line(fmt::format("{} {}", phase->id(), had_passed ? "has already passed" : "passed"), Style::good);
    }
  }
  if (outcome.empty()) outcome.push_back(what_follows(workspace));
  return answer(invocation, std::move(json), outcome);
}

}  // namespace

std::vector<Argument> run_arguments() {
  return {fanout_argument(),
          {"--retry-failed", "", "Run failed changes again"},
          {"--detach", "", "Go on in the background once the run has started"},
          {"--as", "NAME", "Sign for the run, so that others on this account can approve it independently"},
          {"--key", "FILE", "Their private key (default: the SSH agent)"}};
}

Exit run_phases(const Invocation& invocation, ChoosePhases choose) {
  if (!invocation.has("--detach")) return run_in_turn(invocation, choose, {});
  return run_detached(invocation, [&](const LetGo& let_go) { return run_in_turn(invocation, choose, let_go); });
}

}  // namespace migrate::cli
