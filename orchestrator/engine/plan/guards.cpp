#include "orchestrator/engine/plan/guards.hpp"

namespace migrate::engine {

Names guards_of(const StepPlan& irreversible) {
  Names guards;
  for (const StepPlan& step : irreversible.phase.steps) {
    if (&step == &irreversible) break;
    if (step.step.irreversible) continue;  // an alternative, by its `when`
    if (step.kind != nullptr && step.kind->effect == Effect::read && step.step.effect == Effect::idempotent) {
      guards.push_back(step.id());
    } else {
      guards.clear();
    }
  }
  return guards;
}

}  // namespace migrate::engine
