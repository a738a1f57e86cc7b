#pragma once

#include <map>

#include "orchestrator/app/event_log.hpp"

namespace migrate::board {

// The events that screens have asked for lately. Each read of the store takes a lock that a run has to wait for.
class EventCache {
 public:
  explicit EventCache(const app::EventLog& log) : log_(log) {}

  const engine::Event& at(engine::Seq seq);  // good until the next call

 private:
  const app::EventLog& log_;
  std::map<engine::Seq, engine::Event> events_;
};

}  // namespace migrate::board
