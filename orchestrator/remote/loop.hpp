#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "orchestrator/remote/instant.hpp"
#include "orchestrator/remote/owned_fd.hpp"

// The few parts of Boost.Asio that links need, so that no other file compiles it.
// No handler runs inside the call that asks for it, or after the object that took it is destroyed.
namespace migrate::remote {

using Handler = std::function<void()>;

class Loop {
 public:
  Loop();
  ~Loop();

  void run_one(Duration time_limit);  // waits for one handler to become due, and runs it
  void run_ready();                   // runs those that are due

  void catch_interruptions();  // SIGINT, SIGTERM and SIGHUP then no longer end the process, while this loop lives
  bool interrupted() const;

  struct Impl;
  Impl& impl() { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

class Timer {
 public:
  explicit Timer(Loop& loop);
  ~Timer();

  void after(Duration delay, Handler handler);  // replaces what was set before
  void cancel();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

// Owns a file descriptor. Asking again while a wait is pending does nothing.
class Descriptor {
 public:
  Descriptor(Loop& loop, OwnedFd fd);
  ~Descriptor();

  int fd() const;
  void when_readable(Handler handler);
  void when_writable(Handler handler);

  // These never block, and give the number of bytes moved; nothing once the other end is closed.
  std::optional<std::size_t> read_some(std::span<char> buffer);
  std::optional<std::size_t> write_some(std::string_view bytes);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

// Resolves a name and tries each of its addresses.
class TcpDial {
 public:
  TcpDial(Loop& loop, const std::string& host, int port, std::function<void(Result<OwnedFd>)> handler);
  ~TcpDial();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace migrate::remote
