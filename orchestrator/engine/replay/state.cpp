#include "orchestrator/engine/replay/state.hpp"

#include <algorithm>

#include "base/result.hpp"
#include "orchestrator/engine/replay/apply.hpp"

namespace migrate::engine {
namespace {

template <typename Map>
const auto& or_empty(const Map& map, const std::string& key) {
  static const typename Map::mapped_type empty{};
  const auto found = map.find(key);
  return found == map.end() ? empty : found->second;
}

}  // namespace

std::string command_id(const std::string& host, const std::string& key) { return host + "\n" + key; }

const std::string& claimant_for(const OpenAttempt& attempt, const std::string& host) {
  return has(attempt.began_on, host) ? host : attempt.began_on.front();
}

void State::apply(const Entry& entry, bool aside) {
  seq = entry.seq;
  const bool frames_a_run = std::holds_alternative<RunStarted>(entry.record) ||
                            std::holds_alternative<RunEnded>(entry.record) || entry.seq == 1;
  if (entry.lane != Lane::live && !aside && !frames_a_run) return;
  apply_to_phases(*this, entry);
  apply_to_steps(*this, entry);
}

const PhaseRecord& State::phase(const std::string& id) const { return or_empty(phases, id); }

const StepRecord& State::step(const std::string& id) const { return or_empty(steps, id); }

const Unit& State::unit(const StepRecord& step, const std::string& host, const std::string& item) const {
  static const Unit untouched;
  const std::vector<Unit>& units = or_empty(step.units, item);
  const auto found = units.empty() ? host_index.end() : host_index.find(host);
  return found == host_index.end() || found->second >= units.size() ? untouched : units[found->second];
}

const Outcome& outcome_of(const StepRecord& step, const Unit& unit) {
  static const Outcome none;
  return unit.outcome < 0 ? none : step.outcomes.at(static_cast<std::size_t>(unit.outcome));
}

const std::string& reason_of(const StepRecord& step, const Unit& unit) {
  static const std::string none;
  return unit.reason < 0 ? none : step.reasons.at(static_cast<std::size_t>(unit.reason));
}

}  // namespace migrate::engine
