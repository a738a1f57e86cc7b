#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "orchestrator/board/web/exposure.hpp"
#include "orchestrator/board/web/message.hpp"

namespace migrate::board {

// Each has a thread of its own, so that a search of a long log or a wait for its write lock holds up no screen.
enum class Worker { screens, lookups, decisions };

inline constexpr std::size_t kSmallBody = std::size_t{32} << 10;

struct Route {
  Worker worker = Worker::screens;
  std::function<Response(const Request&)> answer;
  std::size_t most_body_bytes = 0;
};

// Is given a request before its body is read. It runs on the thread that serves every connection, so it must not wait.
using Router = std::function<std::variant<Response, Route>(const Request&)>;

// HTTP/1.1, with bounds on all that a client can make it hold or wait for. Boost stays inside.
class Server {
 public:
  explicit Server(const Exposure& exposure);  // listens, or throws a Failure
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::uint16_t port() const;

  // Until SIGINT or SIGTERM. No worker is at work once it has returned.
  void serve(Router router);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace migrate::board
