#include "orchestrator/remote/process.hpp"

#include <fmt/core.h>

#include "orchestrator/remote/child_process.hpp"

namespace migrate::remote {

Result<ProgramResult> run_program(const std::vector<std::string>& arguments, Duration time_limit,
                                  const RunOptions& options) {
  using Stream = ChildProcess::Stream;
  const Instant deadline = current_instant() + time_limit;
  Loop loop;
  ProgramResult result;
  int open_streams = 2;
  const auto keep = [&](Stream stream, std::string_view bytes) {
    (stream == Stream::output ? result.out : result.err) += bytes;
  };
  const auto count_end = [&](Stream stream) { open_streams -= stream == Stream::input ? 0 : 1; };
  auto started = ChildProcess::start(loop, {arguments, options.folder}, {keep, count_end});
  if (!started) return started.error();
  ChildProcess& child = **started;
  child.write(options.input);
  child.close_input();

  // A program nearly always exits as its streams end, but it may close them and go on.
  constexpr Duration kExitCheckInterval(1);
  while (open_streams > 0 || !child.exit_code()) {
    const auto left = std::chrono::ceil<Duration>(deadline - current_instant());
    if (left <= Duration(0)) {
      return Error{fmt::format("'{}' did not end within {}", arguments.front(), format_duration(time_limit))};
    }
    loop.run_one(open_streams > 0 ? left : kExitCheckInterval);
  }
  result.exit_code = *child.exit_code();
  return result;
}

Result<int> run_on_terminal(const std::vector<std::string>& arguments) {
  const auto pid = start_in_foreground(arguments);
  return pid ? reap(*pid) : pid;
}

Result<int> wait_for_child(int pid) { return reap(pid); }

}  // namespace migrate::remote
