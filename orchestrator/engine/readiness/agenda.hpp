#pragma once

#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

// Which phases one `migrate run` takes, and when it may wait for one.
namespace migrate::engine {

struct AgendaEntry {
  enum class Why {
    asked,
    not_passed,  // it is `auto`, and `needed_by` follows it
    too_old,     // the same, and it has passed, but a `max_age` has run out
  };
  const PhasePlan* phase = nullptr;
  Why why = Why::asked;
  const PhasePlan* needed_by = nullptr;
};

// The wanted phases and the `auto` phases that they need, each after all that it follows or waits for.
std::vector<AgendaEntry> agenda_for(const Situation& situation, const std::vector<const PhasePlan*>& wanted);

// Whether `later` cannot start until `earlier` has passed.
bool depends_on(const State& state, const PhasePlan& later, const PhasePlan& earlier);

// Whether all that stands in the way is a person's word, a window that has yet to open, or a `min_age`.
bool only_waits(const std::vector<Obstacle>& obstacles);

}  // namespace migrate::engine
