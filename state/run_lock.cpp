#include "state/run_lock.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <tuple>

#include "state/store.hpp"

namespace migrate::state {
namespace {

// A POSIX record lock works on NFS, and no child inherits it.
struct flock whole_file() {
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  return range;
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

RunLock::RunLock(const std::string& path, const std::string& holder)
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  struct flock range = whole_file();
  if (file_.get() >= 0 && fcntl(file_.get(), F_SETLK, &range) == 0) {
    // The name is a courtesy; a full disk is reported by the store.
    if (ftruncate(file_.get(), 0) == 0) std::ignore = pwrite(file_.get(), holder.data(), holder.size(), 0);
    return;
  }
  if (file_.get() >= 0 && (errno == EAGAIN || errno == EACCES)) {
    throw StoreError("the migration is in use: the lock is held by " + name_in(file_.get()), "migrate status --watch");
  }
  throw StoreError(fmt::format("the state cannot be written: {}: {}. Nothing was started", path, std::strerror(errno)),
                   "migrate status");
}

std::optional<std::string> RunLock::holder(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock range = whole_file();
  if (file.get() < 0 || fcntl(file.get(), F_GETLK, &range) != 0 || range.l_type == F_UNLCK) return std::nullopt;
  return name_in(file.get());
}

}  // namespace migrate::state
