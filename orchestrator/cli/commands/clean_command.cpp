#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/clean_spools.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

using namespace app;

Exit run_clean(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::whole);
  const Cleaning cleaning = clean_spools(workspace, invocation.optional_text("--hosts"));
  if (!invocation.json) {
    print_line(fmt::format("Removed {} from {}", count_of(static_cast<std::size_t>(cleaning.claims_removed), "claim"),
                           count_of(cleaning.cleaned.size(), "host")));
  }
  return answer(invocation, Value::Map{{"cleaned", fold_nodes(cleaning.cleaned)}, {"removed", cleaning.claims_removed}},
                cleaning.failures);
}

}  // namespace

Command clean_command() {
  return {.name = "clean",
          .summary = "Remove this migration's claims and output from the hosts' spools, once it is over",
          .arguments = {{"--hosts", "SELECTOR", "Only these hosts; excluded hosts are cleaned only when named"}},
          .examples = {"migrate clean", "migrate clean --hosts gpu"},
          .run = run_clean};
}

}  // namespace migrate::cli
