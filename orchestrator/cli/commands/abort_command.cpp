#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

// A live run stops its own commands when it sees the request in the log.
void ask_run_to_stop(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::decide);
  const auto ask = [&] { decide(workspace, decision_request(invocation), "abort", "", request_abort); };
  ask();
  if (workspace.run_alive() && !invocation.json) print_line("waiting for the run to stop its commands");
  show_live({});
  for (Seq asked = workspace.state().run.started; workspace.run_alive(); pause_for(std::chrono::milliseconds(50))) {
    workspace.log().refresh();
    // `run --all` may have gone on to its next phase just as the request came.
    const Seq current = workspace.state().run.started;
    if (current != 0 && std::exchange(asked, current) != current) ask();
  }
}

Exit abort_run(const Invocation& invocation) {
  ask_run_to_stop(invocation);
  Workspace workspace = open_workspace(invocation, Access::run);
  RunResult result = drive_with_progress(invocation, workspace, {RunMode::abort});
  if (result.outcome.empty()) result.outcome.push_back({Exit::ok, "nothing is running any more", {advice::status()}});
  return answer(invocation, {}, result.outcome);
}

}  // namespace

Command abort_command() {
  return {"abort",
          "End the commands that are running; the phase can be resumed",
          {{"--reason", "TEXT", "Why; it goes in the audit log", true}},
          {"migrate abort --reason 'wrong storage server'"},
          abort_run};
}

}  // namespace migrate::cli
