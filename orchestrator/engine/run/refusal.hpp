#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"
#include "orchestrator/engine/replay/recorder.hpp"

namespace migrate::engine {

// As the log stores them.
inline Names messages_of(const std::vector<Obstacle>& obstacles) {
  Names messages;
  for (const Obstacle& obstacle : obstacles) {
    if (!obstacle.message.empty()) messages.push_back(printable(obstacle.message));
  }
  return messages;
}

// Rule 1: each refusal is an event.
inline void record_refusal(Recorder& recorder, const std::string& phase, const std::string& action,
                           const std::vector<Obstacle>& obstacles) {
  recorder.record({phase, "", Refused{action, messages_of(obstacles)}});
}

}  // namespace migrate::engine
