#include "orchestrator/remote/child_process.hpp"

#include "orchestrator/remote/asio_config.hpp"
// Boost is included only after that.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/version.hpp>
#include <csignal>

// Version 1 of the library is header-only in every Boost; its headers moved in 1.86.
#define BOOST_PROCESS_USE_STD_FS
#if BOOST_VERSION >= 108600
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/io.hpp>
#include <boost/process/v1/search_path.hpp>
namespace bp = boost::process::v1;
#else
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/io.hpp>
#include <boost/process/search_path.hpp>
namespace bp = boost::process;
#endif

#include "base/assert.hpp"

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

// Undoes what this process has done to its descriptors, limits and signals.
// Runs between fork and exec, so it may only make system calls.
void reset_inheritance(const rlimit& file_limit) {
  if (close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {  // before Linux 5.11
    const auto end = static_cast<int>(std::min<rlim_t>(file_limit.rlim_max, 65536));
    for (int fd = 3; fd < end; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  setrlimit(RLIMIT_NOFILE, &file_limit);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ}) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

Error cannot_start(const Program& program, const std::error_code& error) {
  return {fmt::format("cannot start '{}': {}", program.arguments.front(), error.message())};
}

enum class Session { own, shared };

template <typename... Redirections>
Result<bp::child> spawn(const Program& program, Session session, Redirections&&... redirections) {
  MIGRATE_ASSERT(!program.arguments.empty());
  const auto path = bp::search_path(program.arguments.front());
  if (path.empty()) return Error{fmt::format("'{}' is not installed on this machine", program.arguments.front())};

  const auto prepare = [&, &file_limit = inherited_file_limit()](auto&) {
    if (session == Session::own) setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    reset_inheritance(file_limit);
    // bp::start_dir would run the program in the wrong folder if this failed.
    if (!program.folder.empty() && chdir(program.folder.c_str()) != 0) _exit(126);
  };
  std::error_code error;
  bp::child child(bp::exe = path.string(),
                  bp::args = std::vector<std::string>(program.arguments.begin() + 1, program.arguments.end()),
                  std::forward<Redirections>(redirections)..., bp::extend::on_exec_setup = prepare, error);
  if (error) return cannot_start(program, error);
  return child;
}

// bp::child::exit_code() gives 9 both for `exit 9` and for SIGKILL.
int exit_code_of(const bp::child& child) {
  const int status = child.native_exit_code();
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Takes over the one end of a pipe that starting the child has left open here.
OwnedFd our_end(bp::pipe& pipe) {
  MIGRATE_ASSERT((pipe.native_source() < 0) != (pipe.native_sink() < 0));
  OwnedFd end(std::max(pipe.native_source(), pipe.native_sink()));
  pipe.assign_source(-1);
  pipe.assign_sink(-1);
  return end;
}

struct Pipes {
  bp::pipe input;
  bp::pipe output;
  bp::pipe errors;
};

}  // namespace

struct ChildProcess::Impl {
  Impl(Loop& loop, bp::child started, Pipes& pipes, bool spare, Events handlers)
      : child(std::move(started)),
        spare_descendants(spare),
        events(std::move(handlers)),
        input(std::in_place, loop, our_end(pipes.input)),
        output(loop, our_end(pipes.output)),
        errors(loop, our_end(pipes.errors)) {
    read_from(output, Stream::output);
    read_from(errors, Stream::errors);
  }

  void read_from(Descriptor& pipe, Stream stream) {
    pipe.when_readable([this, &pipe, stream] {
      std::array<char, 65536> buffer;
      const std::optional<std::size_t> count = pipe.read_some(buffer);
      if (!count) return events.on_end(stream);
      if (*count > 0) events.on_data(stream, std::string_view(buffer.data(), *count));
      read_from(pipe, stream);
    });
  }

  void flush() {
    if (!input) return unsent.clear();
    const std::optional<std::size_t> count = input->write_some(unsent);
    if (!count) {
      input.reset();
      return events.on_end(Stream::input);
    }
    unsent.erase(0, *count);
    if (!unsent.empty()) return input->when_writable([this] { flush(); });
    if (input_complete) input.reset();
  }

  bp::child child;
  bool spare_descendants;
  Events events;
  std::optional<Descriptor> input;  // absent once closed
  Descriptor output;
  Descriptor errors;
  std::string unsent;
  bool input_complete = false;
  bool reaped = false;  // then its process id may be another's
};

Result<std::unique_ptr<ChildProcess>> ChildProcess::start(Loop& loop, const Program& program, Events events) {
  MIGRATE_ASSERT(events.on_data && events.on_end);
  try {
    Pipes pipes;
    auto child = spawn(program, Session::own, (bp::std_in < pipes.input), (bp::std_out > pipes.output),
                       (bp::std_err > pipes.errors));
    if (!child) return child.error();
    auto impl = std::make_unique<Impl>(loop, std::move(*child), pipes, program.spare_descendants, std::move(events));
    return std::unique_ptr<ChildProcess>(new ChildProcess(std::move(impl)));
  } catch (const std::system_error& failure) {
    return cannot_start(program, failure.code());
  }
}

ChildProcess::ChildProcess(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

ChildProcess::~ChildProcess() {
  if (impl_->reaped) return;
  const pid_t pid = impl_->child.id();
  kill(impl_->spare_descendants ? pid : -pid, SIGKILL);
  std::error_code ignored;
  impl_->child.wait(ignored);
}

void ChildProcess::write(std::string_view bytes) {
  MIGRATE_ASSERT(!impl_->input_complete);
  impl_->unsent += bytes;
  impl_->flush();
}

void ChildProcess::close_input() {
  MIGRATE_ASSERT(!impl_->input_complete);
  impl_->input_complete = true;
  impl_->flush();
}

std::optional<int> ChildProcess::exit_code() {
  std::error_code ignored;
  if (!impl_->reaped && impl_->child.running(ignored)) return std::nullopt;
  impl_->reaped = true;
  return exit_code_of(impl_->child);
}

Result<int> start_in_foreground(const std::vector<std::string>& arguments) {
  auto child = spawn({arguments}, Session::shared);
  if (!child) return child.error();
  child->detach();
  return child->id();
}

Result<int> reap(int pid) {
  MIGRATE_ASSERT(pid > 0);
  bp::child child(pid);
  std::error_code error;
  child.wait(error);
  if (error) return Error{fmt::format("cannot wait for process {}: {}", pid, error.message())};
  return exit_code_of(child);
}

void raise_open_file_limit() {
  rlimit limit = inherited_file_limit();
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace migrate::remote
