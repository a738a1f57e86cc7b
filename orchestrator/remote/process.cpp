#include "orchestrator/remote/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/version.hpp>
#include <csignal>
#include <cstring>

#define BOOST_PROCESS_USE_STD_FS
#if BOOST_VERSION >= 108600
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/search_path.hpp>
namespace bp = boost::process::v1;
#else
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/search_path.hpp>
namespace bp = boost::process;
#endif

namespace migrate::remote {
namespace {

const rlimit& inherited_file_limit() {
  static const rlimit limit = [] {
    rlimit found{};
    getrlimit(RLIMIT_NOFILE, &found);
    return found;
  }();
  return limit;
}

// Runs between fork and exec, so it may only make system calls.
void isolate(const std::array<OwnedFd, 3>& streams, const char* folder, const rlimit& file_limit) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int fd = 0; fd < 3; ++fd) {
    dup2(streams[static_cast<std::size_t>(fd)].get(), fd);
    fcntl(fd, F_SETFD, 0);
  }
  if (close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {  // before Linux 5.11
    const auto end = static_cast<int>(std::min<rlim_t>(file_limit.rlim_max, 65536));
    for (int fd = 3; fd < end; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  setrlimit(RLIMIT_NOFILE, &file_limit);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ}) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (*folder != '\0' && chdir(folder) != 0) _exit(126);
}

}  // namespace

OwnedFd::~OwnedFd() {
  if (fd_ >= 0) close(fd_);
}

Result<std::unique_ptr<Child>> Child::start(const Program& program) {
  const std::string& name = program.arguments.front();
  const auto path = bp::search_path(name);
  if (path.empty()) return Error{fmt::format("'{}' is not installed on this machine", name)};

  std::unique_ptr<Child> child(new Child);
  std::array<OwnedFd, 3> theirs;
  const std::array ours{&child->input, &child->output, &child->errors};
  for (std::size_t stream = 0; stream < theirs.size(); ++stream) {
    std::array<int, 2> ends{};
    if ((stream == 0 ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                     : pipe2(ends.data(), O_CLOEXEC)) != 0) {
      return Error{fmt::format("cannot start '{}': {}", name, std::strerror(errno))};
    }
    *ours[stream] = OwnedFd(ends[0]);
    theirs[stream] = OwnedFd(ends[1]);
  }

  const rlimit& limit = inherited_file_limit();
  std::error_code error;
  bp::child process(
      bp::exe = path.string(),
      bp::args = std::vector<std::string>(program.arguments.begin() + 1, program.arguments.end()),
      bp::extend::on_exec_setup = [&](auto&) { isolate(theirs, program.folder.c_str(), limit); }, error);
  if (error) return Error{fmt::format("cannot start '{}': {}", name, error.message())};
  child->pid_ = process.id();
  child->spare_descendants_ = program.spare_descendants;
  process.detach();
  return child;
}

Child::~Child() {
  if (pid_ <= 0) return;
  kill(spare_descendants_ ? pid_ : -pid_, SIGKILL);
  wait();
}

int Child::wait() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Result<ProgramResult> run_program(const std::vector<std::string>& arguments, Duration patience) {
  auto started = Child::start({.arguments = arguments});
  if (!started) return started.error();
  Child& child = **started;
  child.input = OwnedFd();

  ProgramResult result;
  std::array<pollfd, 2> streams{{{child.output.get(), POLLIN, 0}, {child.errors.get(), POLLIN, 0}}};
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (streams[0].fd >= 0 || streams[1].fd >= 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      return Error{fmt::format("'{}' did not end within {}", arguments.front(), format_duration(patience))};
    }
    if (poll(streams.data(), streams.size(), 200) <= 0) continue;
    for (pollfd& stream : streams) {
      if (stream.revents == 0) continue;
      std::array<char, 8192> buffer;
      const ssize_t count = read(stream.fd, buffer.data(), buffer.size());
      if (count > 0) {
        (&stream == streams.data() ? result.out : result.err).append(buffer.data(), static_cast<std::size_t>(count));
      } else if (count == 0 || errno != EINTR) {
        stream.fd = -1;
      }
    }
  }
  result.exit_code = child.wait();
  return result;
}

void raise_open_file_limit() {
  rlimit limit = inherited_file_limit();
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace migrate::remote
