#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/engine/decisions/repeat.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit run_repeat(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::whole);
  return decide_and_answer(invocation, workspace, "repeat", "", [&](const Authority& authority) {
    repeat(authority, invocation.text("label"), workspace.log().head().hash);
  });
}

}  // namespace

Command repeat_command() {
  return {"repeat",
          "Begin the runbook anew, once every phase has passed or been rolled back; the log is kept",
          with_decision_arguments({{"label", "LABEL", "What to call the new round", true}}),
          {"migrate repeat 2027-02 --reason 'monthly patching'"},
          run_repeat};
}

}  // namespace migrate::cli
