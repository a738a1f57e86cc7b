#include "orchestrator/engine/replay/state.hpp"

#include <algorithm>

#include "orchestrator/engine/replay/apply_phases.hpp"
#include "orchestrator/engine/replay/apply_steps.hpp"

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

void State::apply(const Event& event, Lane view) {
  seq = event.seq;
  // Even an ad hoc run can be aborted, or be the first to open the log.
  const bool concerns_every_lane = std::holds_alternative<RunStarted>(event.payload) ||
                                   std::holds_alternative<RunEnded>(event.payload) || event.seq == 1;
  if (event.lane == Lane::ad_hoc && view == Lane::live && !concerns_every_lane) return;
  apply_to_phases(*this, event);
  apply_to_steps(*this, event);
}

const PhaseRecord& State::phase(const std::string& id) const { return or_empty(phases, id); }

const StepRecord& State::step(const std::string& id) const { return or_empty(steps, id); }

const HostProgress& State::progress(const StepRecord& step, const std::string& host, const std::string& item) const {
  static const HostProgress untouched;
  const std::vector<HostProgress>& by_host = or_empty(step.by_item, item);
  const auto found = by_host.empty() ? host_index.end() : host_index.find(host);
  return found == host_index.end() || found->second >= by_host.size() ? untouched : by_host[found->second];
}

const Outcome& outcome_of(const StepRecord& step, const HostProgress& progress) {
  static const Outcome none;
  return progress.outcome == kNone ? none : step.outcomes.at(static_cast<std::size_t>(progress.outcome));
}

const std::string& reason_of(const StepRecord& step, const HostProgress& progress) {
  static const std::string none;
  return progress.reason == kNone ? none : step.reasons.at(static_cast<std::size_t>(progress.reason));
}

}  // namespace migrate::engine
