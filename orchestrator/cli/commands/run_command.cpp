#include "orchestrator/cli/run_phases.hpp"

namespace migrate::cli {
namespace {

using namespace app;

Names named_or_all(const Invocation& invocation, const Workspace& /*workspace*/) { return invocation.all("phase"); }

Exit run(const Invocation& invocation) {
  if (invocation.has("phase") == invocation.has("--all")) {
    throw Failure(Exit::usage, "name a phase, or give --all", advice::status());
  }
  return run_phases(invocation, named_or_all);
}

}  // namespace

Command run_command() {
  std::vector<Argument> arguments{
      {.name = "phase",
       .value = "PHASE",
       .help = "One or more, by id or name; without a wave, all its waves",
       .repeated = true},
      {"--all", "", "Every phase in turn, up to the first that does not pass; with `concurrent`, all that are ready"}};
  append(arguments, run_arguments());
  return {"run",
          "Run a phase, or resume it, and judge its gate",
          arguments,
          {"migrate run phase2", "migrate run phase4 --retry-failed", "migrate run --all --rehearsal",
           "migrate run phase3/pilot phase4/pilot --wait"},
          run};
}

}  // namespace migrate::cli
