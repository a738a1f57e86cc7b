#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/app/log_integrity.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"

namespace migrate::cli {
namespace {

using namespace app;

Exit recover(const Invocation& invocation) {
  const std::string path = migration_folder(invocation).store_path();
  const Recovery recovery = recover_log(migration_folder(invocation));
  const std::string message = fmt::format(
      "{}\nThey are saved in {}; {} is untouched. Changes that ran after them are still claimed on their hosts, and "
      "will show as unknown rather than run twice. Decisions made after them must be made again",
      recovery.summary, recovery.saved_as, path);
  const Advice swap =
      advice::command(fmt::format("mv {0} {1} && mv {2} {0}", shell_quote(path), shell_quote(recovery.name_for_damaged),
                                  shell_quote(recovery.saved_as)));
  return answer(invocation,
                Value::Map{{"events", recovery.events}, {"saved", recovery.saved_as}, {"fault", recovery.fault}},
                {{Exit::ok, message, {swap, advice::status()}}});
}

}  // namespace

Command audit_recover_command() {
  return {"audit recover", "Save the sound start of a damaged log beside it", {}, {"migrate audit recover"}, recover};
}

}  // namespace migrate::cli
