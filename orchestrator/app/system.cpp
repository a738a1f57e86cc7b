#include "orchestrator/app/system.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/log/obstacles.hpp"

namespace migrate::app {
namespace {

[[noreturn]] void fail_on(std::string_view verb, const std::string& path, std::string_view cause) {
  throw Failure(Exit::usage, fmt::format("cannot {} {}: {}", verb, path, cause),
                advice::command("ls -ld " + shell_quote(path)));
}

}  // namespace

Time now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

void pause_for(Duration duration) { std::this_thread::sleep_for(duration); }

std::string os_login() {
  const passwd* account = getpwuid(getuid());
  return account == nullptr ? fmt::format("uid:{}", getuid()) : account->pw_name;
}

std::string read_file(const std::string& path, std::size_t most_bytes) {
  auto bytes =
      read_all(File(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe")), most_bytes);
  if (!bytes) fail_on("read", path, bytes.error().message);
  return std::move(*bytes);
}

void write_file(const std::string& path, std::string_view bytes) {
  struct stat existing{};
  // A device, pipe or link is written through, not replaced.
  const bool in_place = lstat(path.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode);
  const std::string draft = in_place ? path : fmt::format("{}.{}.tmp", path, getpid());
  const File file(std::fopen(draft.c_str(), "wbe"));
  if (file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() && std::fflush(file.get()) == 0 &&
      (in_place || std::rename(draft.c_str(), path.c_str()) == 0)) {
    return;
  }
  const int cause = errno;
  if (!in_place) unlink(draft.c_str());
  fail_on("write", path, std::strerror(cause));
}

}  // namespace migrate::app
