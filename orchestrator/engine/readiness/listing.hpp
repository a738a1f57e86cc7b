#pragma once

#include "orchestrator/engine/gate/references.hpp"

namespace migrate::engine {

// What a step with `for_each: ${{ steps.ID.METRIC }}` would put on record now. An item of the list before stays on it,
// as it was, while a change made for it is in place: a job that has been stopped is no longer found.
OrMissing<ItemsListed> list_to_record(const Situation& situation, const StepPlan& step);

}  // namespace migrate::engine
