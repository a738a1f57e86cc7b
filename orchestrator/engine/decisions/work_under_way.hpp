#pragma once

#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

namespace migrate::engine {

// Where phases run side by side, any decision can be made beside a run, unless it would alter that run's work or what
// it rests on. `events` are those that the decision would record. Throws a Failure if they would.
void refuse_to_disturb(const Situation& before, const Names& busy, const std::vector<Event>& events);

}  // namespace migrate::engine
