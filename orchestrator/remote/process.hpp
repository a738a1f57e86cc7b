#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/units.hpp"

namespace migrate::remote {

class OwnedFd {
 public:
  explicit OwnedFd(int fd = -1) : fd_(fd) {}
  OwnedFd(OwnedFd&& other) noexcept : fd_(other.release()) {}
  OwnedFd& operator=(OwnedFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~OwnedFd();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

struct Program {
  std::vector<std::string> arguments;  // the first is looked up in PATH
  std::string folder;                  // empty for this process's own
  bool spare_descendants = false;      // when it is ended
};

// A process in a session of its own, out of the terminal's reach, that has inherited no descriptor.
// It is killed when this object, or this process, goes.
class Child {
 public:
  static Result<std::unique_ptr<Child>> start(const Program& program);
  ~Child();

  int wait();

  OwnedFd input;  // a socket, so that writing to a dead child raises no signal
  OwnedFd output;
  OwnedFd errors;

 private:
  Child() = default;
  int pid_ = 0;
  bool spare_descendants_ = false;
};

struct ProgramResult {
  int exit_code = 0;
  std::string out;
  std::string err;
};

// Blocks. Not starting and not ending in time are errors.
Result<ProgramResult> run_program(const std::vector<std::string>& arguments, Duration patience);

// Each link takes two or three descriptors. Children get the old limit back.
void raise_open_file_limit();

}  // namespace migrate::remote
