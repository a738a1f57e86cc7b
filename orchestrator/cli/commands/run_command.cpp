#include "orchestrator/cli/run_phases.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

std::vector<const PhasePlan*> named_or_all(const Invocation& invocation, const Workspace& workspace) {
  if (invocation.has("phase")) return {&workspace.phase(invocation.text("phase"))};
  std::vector<const PhasePlan*> phases;
  for (const PhasePlan& phase : workspace.plan().phases()) phases.push_back(&phase);
  return phases;
}

Exit run(const Invocation& invocation) {
  if (invocation.has("phase") == invocation.has("--all")) {
    throw Failure(Exit::usage, "name one phase, or give --all", advice::status());
  }
  return run_phases(invocation, named_or_all);
}

}  // namespace

Command run_command() {
  std::vector<Argument> arguments{{"phase", "PHASE", "The phase's id or name"},
                                  {"--all", "", "Every phase in turn, up to the first that does not pass"}};
  append(arguments, run_arguments());
  return {"run",
          "Run a phase, or resume it, and judge its gate",
          arguments,
          {"migrate run phase2", "migrate run phase4 --retry-failed", "migrate run --all --rehearsal"},
          run};
}

}  // namespace migrate::cli
