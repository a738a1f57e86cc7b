#include "orchestrator/engine/replay/recorder.hpp"

#include "base/sha256.hpp"

namespace migrate::engine {

Seq Recorder::record(EventDraft draft) {
  uncommitted_.events.push_back({std::move(draft), state_.seq + 1, now_, actor_, lane_});
  state_.apply(uncommitted_.events.back(), lane_);
  return state_.seq;
}

std::string Recorder::keep_evidence(std::string bytes) {
  if (bytes.empty()) return "";
  std::string hash = sha256(bytes);
  uncommitted_.evidence[hash] = std::move(bytes);
  return hash;
}

std::string Recorder::evidence(const std::string& hash) const {
  if (hash.empty()) return "";
  const auto found = uncommitted_.evidence.find(hash);
  return found == uncommitted_.evidence.end() ? read_stored_(hash) : found->second;
}

}  // namespace migrate::engine
