#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "orchestrator/remote/loop.hpp"

// The part of Boost.Process that migrate needs, so that no other file compiles it.
namespace migrate::remote {

struct Program {
  std::vector<std::string> arguments;  // the first is looked up in PATH
  std::string folder;                  // empty for this process's own
  bool spare_descendants = false;      // kill only the program itself, not its process group
};

// A process whose three streams are pipes served by a Loop. It has a session of its own, out of the terminal's reach,
// and inherits no other descriptor. It is killed when this object, or this process, goes.
class ChildProcess {
 public:
  enum class Stream { input, output, errors };
  // Neither may destroy the ChildProcess.
  struct Events {
    std::function<void(Stream, std::string_view)> on_data;
    std::function<void(Stream)> on_end;  // once for each; for the input, when a write finds it closed
  };
  static Result<std::unique_ptr<ChildProcess>> start(Loop& loop, const Program& program, Events events);
  ~ChildProcess();

  void write(std::string_view bytes);  // never blocks; what the child no longer reads is dropped
  void close_input();                  // after all that has been written
  std::optional<int> exit_code();      // absent while it runs; 128 + N for signal N

 private:
  struct Impl;
  explicit ChildProcess(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

// Starts a program with this process's terminal and streams, and gives its process id.
Result<int> start_in_foreground(const std::vector<std::string>& arguments);

// Waits for a child to end, and gives its exit code.
Result<int> reap(int pid);

// Each link takes two or three descriptors. Children get the old limit back.
void raise_open_file_limit();

}  // namespace migrate::remote
