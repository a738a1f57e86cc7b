#include "orchestrator/cli/run_phases.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Names last_run(const Invocation& /*invocation*/, const Workspace& workspace) {
  const Names busy = workspace.locks().busy_phases();
  Names cut_off;
  for (const PhasePlan& phase : workspace.plan().phases()) {
    if (workspace.state().phase(phase.id()).stage() == PhaseStage::run_unfinished && !has(busy, phase.id()))
      cut_off.push_back(phase.id());
  }
  if (workspace.plan().runbook().concurrent && !cut_off.empty()) return cut_off;
  for (const PhasePlan& phase : workspace.plan().phases()) {
    // Its run says how to end the rollback.
    if (!unfinished_item_rollbacks(workspace.situation(), phase).empty()) return {phase.id()};
  }
  if (workspace.plan().find_phase(workspace.state().last_phase) != nullptr) return {workspace.state().last_phase};
  throw Failure(Exit::blocked, "no phase has been run, so there is nothing to resume",
                what_follows(workspace).next.front());
}

Exit resume(const Invocation& invocation) { return run_phases(invocation, last_run); }

}  // namespace

Command resume_command() {
  return {"resume",
          "Continue the phase that was last run; with `concurrent`, all that were cut off",
          run_arguments(),
          {"migrate resume"},
          resume};
}

}  // namespace migrate::cli
