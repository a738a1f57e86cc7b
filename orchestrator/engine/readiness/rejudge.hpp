#pragma once

#include "orchestrator/engine/plan/step_view.hpp"
#include "orchestrator/engine/replay/recorder.hpp"

namespace migrate::engine {

// A finished change is not run again for a new `expect`, so what it printed is judged by that. Hosts that miss fail.
void judge_expectations_again(const Plan& plan, Recorder& recorder, const StepPlan& step);

}  // namespace migrate::engine
