#include "state/run_lock.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <tuple>

#include "base/files.hpp"
#include "state/sharing.hpp"

namespace migrate::state {
namespace {

// A POSIX record lock works on NFS, and no child inherits it.
struct flock whole_file(short type) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  return range;
}

// The process whose lock keeps out one of this type, if any.
std::optional<pid_t> process_in_the_way(int file, short type) {
  struct flock range = whole_file(type);
  if (file < 0 || fcntl(file, F_GETLK, &range) != 0 || range.l_type == F_UNLCK) return std::nullopt;
  return range.l_pid;
}

std::string name_in(int file) {
  std::array<char, 512> text{};
  const ssize_t size = pread(file, text.data(), text.size(), 0);
  return size > 0 ? std::string(text.data(), static_cast<std::size_t>(size)) : "another process";
}

}  // namespace

RunLock::Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

RunLock::RunLock(std::string path, std::string holder, Mode mode)
    : path_(std::move(path)), holder_(std::move(holder)), mode_(mode) {
  take();
}

void RunLock::take() {
  const int file = file_.emplace(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)).get();
  struct flock range = whole_file(mode_ == Mode::shared ? F_RDLCK : F_WRLCK);
  if (file >= 0 && fcntl(file, F_SETLK, &range) == 0) {
    share_like_its_folder(path_);
    // The name is a courtesy; a full disk is reported by the store.
    if (ftruncate(file, 0) == 0) std::ignore = pwrite(file, holder_.data(), holder_.size(), 0);
    return;
  }
  if (file >= 0 && (errno == EAGAIN || errno == EACCES)) {
    throw LockInUse(name_in(file));
  }
  const char* next = errno == EACCES ? "migrate doctor" : "migrate status";
  throw StoreError(fmt::format("the state cannot be written: {}: {}. Nothing was started", path_, std::strerror(errno)),
                   next);
}

bool RunLock::renew() {
  struct stat held{};
  struct stat named{};
  if (fstat(file_->get(), &held) == 0 && stat(path_.c_str(), &named) == 0 && held.st_dev == named.st_dev &&
      held.st_ino == named.st_ino) {
    return false;
  }
  file_.reset();
  take();
  return true;
}

bool RunLock::is_held_exclusively(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return process_in_the_way(file.get(), F_RDLCK).has_value();
}

bool RunLock::holder_is_suspended(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto process = process_in_the_way(file.get(), F_WRLCK);
  if (!process) return false;
  const auto status = read_all(File(std::fopen(fmt::format("/proc/{}/status", *process).c_str(), "re")));
  return status && status->find("\nState:\tT") != std::string::npos;
}

std::optional<std::string> RunLock::holder(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!process_in_the_way(file.get(), F_WRLCK)) return std::nullopt;
  return name_in(file.get());
}

}  // namespace migrate::state
