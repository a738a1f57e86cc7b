#include <fmt/core.h>

#include <cstdio>

#include "base/text.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/arguments.hpp"
#include "orchestrator/cli/console.hpp"
#include "orchestrator/cli/diagnostic_log.hpp"
#include "state/store.hpp"

namespace migrate::cli {
namespace {

Exit dispatch(const std::vector<std::string>& words) {
  Invocation invocation;
  try {
    const Command* command = parse_arguments(words, invocation);
    if (command == nullptr) return Exit::ok;
    start_diagnostic_log(invocation.verbose);
    set_suggestion_options((invocation.has("-C") ? fmt::format("-C {} ", shell_quote(invocation.folder)) : "") +
                           (invocation.rehearsal ? "--rehearsal " : ""));
    const Exit exit = command->run(invocation);
    if (std::fflush(stdout) != 0 && exit == Exit::ok && errno != EPIPE) {
      throw Failure(Exit::usage, "the output could not be written", "df -h .");
    }
    return exit;
  } catch (const Failure& failure) {
    return answer(invocation, {}, failure.obstacles());
  } catch (const state::StoreError& error) {
    return answer(invocation, {}, {{Exit::state, error.what(), error.next()}});
  } catch (const std::exception& error) {
    return answer(invocation, {}, {{Exit::state, fmt::format("internal error: {}", error.what()), "migrate status"}});
  }
}

}  // namespace
}  // namespace migrate::cli

int main(int argc, char** argv) { return static_cast<int>(migrate::cli::dispatch({argv + 1, argv + argc})); }
