#include "orchestrator/cli/run_phases.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

std::vector<const PhasePlan*> last_run(const Invocation& /*invocation*/, const Workspace& workspace) {
  const PhasePlan* last = workspace.plan().find_phase(workspace.state().last_phase);
  if (last != nullptr) return {last};
  throw Failure(Exit::blocked, "no phase has been run, so there is nothing to resume",
                what_follows(workspace).next.front());
}

Exit resume(const Invocation& invocation) { return run_phases(invocation, last_run); }

}  // namespace

Command resume_command() {
  return {"resume", "Continue the phase that was last run", run_arguments(), {"migrate resume"}, resume};
}

}  // namespace migrate::cli
