#include <fmt/core.h>

#include <cstdio>

#include "base/text.hpp"
#include "orchestrator/app/diagnostic_log.hpp"
#include "orchestrator/app/failures.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/arguments.hpp"
#include "orchestrator/cli/terminal/answer.hpp"

namespace migrate::cli {
namespace {

// As text, the errors stand bare, in the form that editors jump to.
Exit answer_invalid_files(const Invocation& invocation, const std::vector<Obstacle>& errors) {
  if (invocation.json) return answer(invocation, {}, errors);
  for (const Obstacle& error : errors) std::fputs((printable(error.message) + "\n").c_str(), stderr);
  return answer(
      invocation, {},
      {{Exit::usage, count_of(errors.size(), "error") + "; nothing was run or written", errors.front().next}});
}

Exit dispatch(const std::vector<std::string>& words) {
  Invocation invocation;
  try {
    const Command* command = parse_arguments(words, invocation);
    if (command == nullptr) return Exit::ok;
    app::start_diagnostic_log(invocation.verbose ? stderr : nullptr);
    set_suggestion_options((invocation.has("-C") ? fmt::format("-C {} ", shell_quote(invocation.folder)) : "") +
                           (invocation.rehearsal ? "--rehearsal " : ""));
    const Exit exit = command->run(invocation);
    if (std::fflush(stdout) != 0 && exit == Exit::ok && errno != EPIPE) {
      throw Failure(Exit::usage, "the output could not be written", advice::command("df -h ."));
    }
    return exit;
  } catch (const app::InvalidFiles& invalid) {
    return answer_invalid_files(invocation, invalid.obstacles());
  } catch (const std::exception& error) {
    return answer(invocation, {}, app::obstacles_of(error));
  }
}

}  // namespace
}  // namespace migrate::cli

int main(int argc, char** argv) { return static_cast<int>(migrate::cli::dispatch({argv + 1, argv + argc})); }
