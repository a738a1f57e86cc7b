#include "orchestrator/cli/detach.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/remote/process.hpp"
#include "state/sharing.hpp"

namespace migrate::cli {
namespace {

constexpr int kKilledBySignal = 128;  // and above

void redirect(int descriptor, const std::string& path, int flags) {
  remote::OwnedFd file(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (file.get() < 0) file = remote::OwnedFd(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(file.get(), descriptor);
}

}  // namespace

Exit run_detached(const Invocation& invocation,
                  const std::function<Exit(const std::function<void(const std::string& log)>& let_go)>& work) {
  std::array<int, 2> ends{-1, -1};
  std::fflush(nullptr);
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0)
    throw Failure(Exit::state, fmt::format("cannot detach: {}", std::strerror(errno)),
                  advice::command("migrate resume"));
  const remote::OwnedFd from_child(ends[0]);
  remote::OwnedFd to_parent(ends[1]);
  if (child == 0) {
    setsid();
    return work([&](const std::string& log) {
      if (to_parent.get() < 0) return;
      show_live({});
      redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
      redirect(STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_APPEND);
      state::share_like_its_folder(log);
      dup2(STDOUT_FILENO, STDERR_FILENO);
      std::ignore = write(to_parent.get(), log.data(), log.size());
      to_parent = remote::OwnedFd();
    });
  }
  to_parent = remote::OwnedFd();
  std::array<char, PATH_MAX> log{};
  if (read(from_child.get(), log.data(), log.size() - 1) <= 0) {
    const Result<int> exit_code = remote::wait_for_child(child);
    return exit_code && *exit_code < kKilledBySignal ? static_cast<Exit>(*exit_code) : Exit::interrupted;
  }
  return answer(
      invocation, Value::Map{{"detached", true}, {"pid", child}, {"log", log.data()}},
      {{Exit::ok,
        fmt::format("the run goes on in process {}, and writes to {}; its gate has not passed yet", child, log.data()),
        {advice::watch_status()}}});
}

}  // namespace migrate::cli
