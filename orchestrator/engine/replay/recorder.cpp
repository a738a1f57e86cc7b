#include "orchestrator/engine/replay/recorder.hpp"

#include "base/sha256.hpp"
#include "state/event.hpp"

namespace migrate::engine {

Seq Journal::record(Draft draft) {
  unwritten_.entries.push_back({std::move(draft), state_.seq + 1, now_, actor_, lane_});
  state_.apply(unwritten_.entries.back(), lane_ == Lane::aside);
  return state_.seq;
}

std::string Journal::keep(std::string bytes) {
  if (bytes.empty()) return "";
  std::string hash = sha256(bytes);
  unwritten_.evidence[hash] = std::move(bytes);
  return hash;
}

std::string Journal::evidence(const std::string& hash) const {
  if (hash.empty()) return "";
  const auto found = unwritten_.evidence.find(hash);
  return found == unwritten_.evidence.end() ? read_stored_(hash) : found->second;
}

}  // namespace migrate::engine
