#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/units.hpp"

// The few parts of Boost.Asio that links need, so that only one source file compiles it.
// No handler runs inside the call that asks for it, or after the object that took it is destroyed.
namespace migrate::remote {

using Handler = std::function<void()>;

class Loop {
 public:
  Loop();
  ~Loop();

  void run_one(Duration patience);
  void run_ready();
  bool interrupted() const;  // by SIGINT, SIGTERM or SIGHUP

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
  Descriptor(Loop& loop, int fd);
  ~Descriptor();

  int fd() const;
  void when_readable(Handler handler);
  void when_writable(Handler handler);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

// Resolves a name and tries each of its addresses. The handler owns the socket.
class TcpDial {
 public:
  TcpDial(Loop& loop, const std::string& host, int port, std::function<void(Result<int>)> handler);
  ~TcpDial();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace migrate::remote
