#include "orchestrator/engine/replay/state.hpp"

#include <algorithm>

#include "orchestrator/engine/replay/apply_moves.hpp"
#include "orchestrator/engine/replay/apply_phases.hpp"
#include "orchestrator/engine/replay/apply_runs.hpp"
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

const HostProgress& HostRow::operator[](std::size_t index) const {
  static const HostProgress untouched;
  return covers(index) ? cells[index - first] : untouched;
}

HostProgress& HostRow::to_alter(std::size_t index) {
  if (cells.empty()) first = index;
  if (index < first) {
    // At least doubled, so that hosts that come in falling order do not each move all the others.
    const std::size_t more = std::min(first, std::max(first - index, cells.size()));
    cells.insert(cells.begin(), more, {});
    first -= more;
  }
  if (!covers(index)) cells.resize(index - first + 1);
  return cells[index - first];
}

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
  if (decision_in(event.payload) != nullptr) last_decision = event.seq;
  apply_moves(*this, event);
  apply_to_runs(*this, event);
  apply_to_phases(*this, event);
  apply_to_steps(*this, event);
}

const PhaseRecord& State::phase(const std::string& id) const { return or_empty(phases, id); }

const StepRecord& State::step(const std::string& id) const { return or_empty(steps, id); }

const CurrentRun& State::run_of(const std::string& phase) const { return or_empty(runs, phase); }

const HostProgress& State::progress(const StepRecord& step, const std::string& host, const std::string& item) const {
  static const HostProgress untouched;
  const HostRow& row = row_of(step, item);
  const auto found = row.cells.empty() ? host_index.end() : host_index.find(host);
  return found == host_index.end() ? untouched : row[found->second];
}

std::size_t State::index_of(const std::string& host) {
  const auto [found, is_new] = host_index.try_emplace(host, hosts.size());
  if (is_new) {
    hosts.push_back(host);
    boots.emplace_back();
  }
  return found->second;
}

HostProgress& State::progress_to_alter(StepRecord& step, const std::string& host, const std::string& item) {
  return step.by_item[item].to_alter(index_of(host));
}

const HostRow& row_of(const StepRecord& step, const std::string& item) { return or_empty(step.by_item, item); }

AbortRequest last_abort(const State& state, const std::string& phase) {
  const AbortRequest& of_all = or_empty(state.aborts, "");
  const AbortRequest& own = or_empty(state.aborts, phase);
  return own.seq > of_all.seq ? own : of_all;
}

const StepDefinition* recorded_step(const State& state, const std::string& id) {
  const auto& steps = state.phase(state.step(id).phase).definition.steps;
  const auto found = std::ranges::find(steps, id, &StepDefinition::id);
  return found == steps.end() ? nullptr : &*found;
}

std::string present_name(const Roster& roster, const Decision& by) {
  const auto is_them = [&](const auto& person) {
    return by.key.empty() ? person.second.login == by.login : person.second.key == by.key;
  };
  const auto named = roster.people.find(by.person);
  if (named != roster.people.end() && is_them(*named)) return by.person;
  const auto renamed = std::ranges::find_if(roster.people, is_them);
  if (renamed != roster.people.end()) return renamed->first;
  return named == roster.people.end() ? "" : by.person;  // with a new key or login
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
