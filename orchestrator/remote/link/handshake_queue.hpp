#pragma once

#include <deque>
#include <map>
#include <string>

#include "orchestrator/remote/loop.hpp"

namespace migrate::remote {

// Limits the handshakes in progress, both in all and at each gateway. A gateway is the first sshd on the way to a
// host, and drops connections that come in a burst.
class HandshakeQueue {
 public:
  explicit HandshakeQueue(int per_gateway);

  void enter(const std::string& gateway, Handler on_turn);  // may call it at once
  void leave(const std::string& gateway);                   // once for each turn that came

  int in_progress() const { return in_progress_; }

 private:
  void give_turns();

  struct Gateway {
    int admitted = 0;  // in progress, or held back only by the overall limit
    std::deque<Handler> waiting;
  };
  int per_gateway_;
  int in_progress_ = 0;
  std::map<std::string, Gateway> gateways_;
  std::deque<Handler> admitted_;  // by their gateways, and waiting for the overall limit
};

}  // namespace migrate::remote
