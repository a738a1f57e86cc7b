#include "orchestrator/remote/link/handshake_queue.hpp"

#include <algorithm>

#include "base/assert.hpp"

namespace migrate::remote {

HandshakeQueue::HandshakeQueue(int per_gateway) : per_gateway_(std::max(per_gateway, 1)) {}

void HandshakeQueue::enter(const std::string& gateway, Handler on_turn) {
  Gateway& queue = gateways_[gateway];
  if (queue.admitted < per_gateway_) {
    ++queue.admitted;
    admitted_.push_back(std::move(on_turn));
  } else {
    queue.waiting.push_back(std::move(on_turn));
  }
  give_turns();
}

void HandshakeQueue::leave(const std::string& gateway) {
  Gateway& queue = gateways_[gateway];
  MIGRATE_ASSERT(in_progress_ > 0 && queue.admitted > 0);
  --in_progress_;
  if (queue.waiting.empty()) {
    --queue.admitted;
  } else {
    admitted_.push_back(std::move(queue.waiting.front()));
    queue.waiting.pop_front();
  }
  give_turns();
}

void HandshakeQueue::give_turns() {
  constexpr int kHandshakesInAll = 64;
  while (!admitted_.empty() && in_progress_ < std::max(kHandshakesInAll, per_gateway_)) {
    ++in_progress_;
    const Handler on_turn = std::move(admitted_.front());
    admitted_.pop_front();
    on_turn();
  }
}

}  // namespace migrate::remote
