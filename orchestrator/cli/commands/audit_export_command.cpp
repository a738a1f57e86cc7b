#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/app/audit_bundle.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

using namespace app;

Exit run_export(const Invocation& invocation) {
  const Bundle bundle = export_bundle(migration_folder(invocation), invocation.optional_text("dir"));
  if (!invocation.json) {
    print_line(fmt::format("wrote {}: {}, {} of evidence, {}\nhead {}\nSend the head to the auditor by another route.",
                           bundle.folder, count_of(static_cast<std::size_t>(bundle.head.seq), "event"),
                           count_of(bundle.evidence, "piece"), count_of(bundle.signatures, "signature"),
                           bundle.head.hash));
  }
  return answer(
      invocation,
      Value::Map{{"bundle", bundle.folder},
                 {"events", bundle.head.seq},
                 {"head", bundle.head.hash},
                 {"evidence", bundle.evidence},
                 {"signatures", bundle.signatures}},
      {{Exit::ok,
        "",
        {advice::command(fmt::format("sh {0}/verify.sh {0} {1}", shell_quote(bundle.folder), bundle.head.hash))}}});
}

}  // namespace

Command audit_export_command() {
  return {"audit export",
          "Write the log, its evidence and its signatures as a bundle that verifies anywhere",
          {{"dir", "DIR", "A new or empty folder (default: audit-HEAD in the migration's folder)"}},
          {"migrate audit export bundle"},
          run_export};
}

}  // namespace migrate::cli
