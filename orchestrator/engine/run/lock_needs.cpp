#include "orchestrator/engine/run/lock_needs.hpp"

#include "orchestrator/engine/run/rollback_scope.hpp"

namespace migrate::engine {

LockNeeds locks_for(const Situation& situation, const Order& order) {
  const PhasePlan* phase = situation.plan.find_phase(order.phase);
  if (phase == nullptr || order.mode == RunMode::exec) return {};
  if (order.mode == RunMode::abort) return {.phases = {order.phase}};
  if (order.mode == RunMode::check) return {.named = phase->phase.locks, .checks = {order.phase}};
  if (order.mode == RunMode::run) return {.phases = {order.phase}, .named = phase->phase.locks};
  LockNeeds wanted{.phases = phases_rolled_back_with(*phase)};
  for (const PhasePlan* begun : begun_phases_from(situation.state, *phase)) append(wanted.named, begun->phase.locks);
  return wanted;
}

}  // namespace migrate::engine
