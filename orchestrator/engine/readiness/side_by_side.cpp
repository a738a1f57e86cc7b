#include "orchestrator/engine/readiness/side_by_side.hpp"

#include <fmt/core.h>

#include "inventory/node_set.hpp"

namespace migrate::engine {

std::vector<Obstacle> locks_in_use(const Situation& situation, const std::vector<const PhasePlan*>& own) {
  const auto is_excluded = [&](const std::string& host) { return situation.state.excluded.contains(host); };
  std::vector<Obstacle> obstacles;
  std::set<std::string> seen;
  for (const auto& [id, attempt] : situation.state.attempts) {
    if (std::ranges::all_of(attempt.start.hosts, is_excluded) || !seen.insert(attempt.phase).second) continue;
    const PhasePlan* other = situation.plan.find_phase(attempt.phase);
    if (other == nullptr || has(own, other)) continue;
    const auto rival = std::ranges::find_if(own, [&](const PhasePlan* phase) { return share_a_lock(*phase, *other); });
    if (rival == own.end()) continue;
    const bool undoing = situation.state.phase(other->id()).rolling_back();
    obstacles.push_back({Exit::blocked,
                         fmt::format("{} shares a lock with {}, whose step {} may still be running on {}",
                                     (*rival)->id(), other->id(), attempt.step, fold_nodes(attempt.start.hosts)),
                         {undoing ? advice::status() : advice::run(other->id()), advice::abort(other->id())},
                         Cause::work_under_way});
  }
  return obstacles;
}

Obstacle work_under_way(std::string message) {
  return {Exit::state, std::move(message), {advice::watch_status()}, Cause::work_under_way};
}

}  // namespace migrate::engine
