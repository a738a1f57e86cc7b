#include "orchestrator/engine/readiness/agenda.hpp"

#include <map>

#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/readiness/other_waves.hpp"

namespace migrate::engine {
namespace {

using Why = AgendaEntry::Why;

bool is_too_old(const Situation& situation, const PhasePlan& phase) {
  return std::ranges::any_of(phase.criteria(), [&](const Criterion& criterion) {
    const auto* comparison = std::get_if<Comparison>(&criterion.test);
    return comparison != nullptr && comparison->max_age &&
           (predates_a_rollback(situation, phase, criterion) ||
            judge_criterion(situation, phase, criterion).verdict == Verdict::stale);
  });
}

// Once production has been stopped on the strength of a proof, nothing goes back to take it again.
bool has_been_acted_on(const Situation& situation, const PhasePlan& proof, const PhasePlan& target) {
  return std::ranges::any_of(proof.after, [&](const PhasePlan* phase) {
    return (phase == &target || has(target.before, phase)) && !phase->phase.automatic &&
           has_got_going(situation, *phase);
  });
}

// Rule 1: hours of work are not begun for a phase that would be refused afterwards.
bool would_be_refused(const Situation& situation, const PhasePlan& target,
                      const std::vector<const PhasePlan*>& wanted) {
  const auto stays_open = [&](const PhasePlan* phase) {
    return depends_on(situation.state, target, *phase) && !situation.state.phase(phase->id()).passed() &&
           !(phase->phase.automatic && has(target.before, phase)) && !has(wanted, phase);
  };
  return !gaps_in(situation.plan, target).empty() || situation.state.phase(target.id()).rolling_back() ||
         std::ranges::any_of(target.before, stays_open) || std::ranges::any_of(target.waits_for, stays_open);
}

}  // namespace

std::vector<AgendaEntry> agenda_for(const Situation& situation, const std::vector<const PhasePlan*>& wanted) {
  std::map<const PhasePlan*, AgendaEntry> entries;
  for (const PhasePlan* target : wanted) entries[target] = {target};
  for (const PhasePlan* target : wanted) {
    if (situation.state.phase(target->id()).passed()) continue;
    for (const PhasePlan* earlier : target->before) {
      if (!earlier->phase.automatic || would_be_refused(situation, *target, wanted)) continue;
      if (!situation.state.phase(earlier->id()).passed()) {
        entries.try_emplace(earlier, AgendaEntry{earlier, Why::not_passed, target});
      } else if (!has_been_acted_on(situation, *earlier, *target) && is_too_old(situation, *earlier)) {
        AgendaEntry& entry = entries[earlier];
        if (entry.why != Why::too_old) entry = {earlier, Why::too_old, target};
      }
    }
  }
  std::vector<AgendaEntry> agenda;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (entries.contains(&phase)) agenda.push_back(entries.at(&phase));
  }
  return agenda;
}

bool depends_on(const State& state, const PhasePlan& later, const PhasePlan& earlier) {
  return has(later.before, &earlier) || (has(later.waits_for, &earlier) && heeds_earlier_wave(state, later));
}

bool only_waits(const std::vector<Obstacle>& obstacles) {
  const auto waits = [](const Obstacle& obstacle) {
    return obstacle.exit == Exit::waiting || obstacle.cause == Cause::window_not_open;
  };
  return std::ranges::any_of(obstacles, waits) && std::ranges::all_of(obstacles, [&](const Obstacle& obstacle) {
           return obstacle.exit == Exit::ok || waits(obstacle);
         });
}

}  // namespace migrate::engine
