#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/text.hpp"
#include "orchestrator/app/diagnostic_log.hpp"
#include "orchestrator/app/failures.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/arguments.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"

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
    return command->run(invocation);
  } catch (const app::InvalidFiles& invalid) {
    return answer_invalid_files(invocation, invalid.obstacles());
  } catch (const std::bad_alloc&) {
    return answer(invocation, {},
                  {{Exit::state, "there is not enough memory for this", {advice::command("ulimit -a")}}});
  } catch (const std::exception& error) {
    return answer(invocation, {}, app::obstacles_of(error));
  }
}

// Otherwise the next file that is opened would take the stream's place. Writing to the stand-in fails, as it should.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

// A graver exit code stands, since it says what became of the migration.
Exit run(const std::vector<std::string>& words) {
  occupy_closed_streams();
  const Exit exit = dispatch(words);
  const auto error = output_error();
  if (!error) return exit;
  print_obstacles({{Exit::usage, "standard output could not be written: " + *error, {advice::command("df -h .")}}});
  return exit == Exit::ok ? Exit::usage : exit;
}

}  // namespace
}  // namespace migrate::cli

int main(int argc, char** argv) { return static_cast<int>(migrate::cli::run({argv + 1, argv + argc})); }
