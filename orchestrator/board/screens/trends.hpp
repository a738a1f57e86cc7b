#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// For each criterion of the phase that has numbers or a past: its values now, and from one judgement to the next.
Markup trends(const View& view, const engine::PhasePlan& phase);

}  // namespace migrate::board
