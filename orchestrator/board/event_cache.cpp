#include "orchestrator/board/event_cache.hpp"

#include "base/assert.hpp"

namespace migrate::board {

const engine::Event& EventCache::at(engine::Seq seq) {
  constexpr std::size_t kMostEvents = 2000;
  if (const auto found = events_.find(seq); found != events_.end()) return found->second;
  if (events_.size() == kMostEvents) events_.clear();
  const auto stored = log_.store()->event(seq);
  MIGRATE_ASSERT(stored.has_value());
  return events_[seq] = app::decode_event(*stored);
}

}  // namespace migrate::board
