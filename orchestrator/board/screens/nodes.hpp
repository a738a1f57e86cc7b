#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// Takes `metric`, as STEP.METRIC, `phase` and `rack`.
Markup nodes_screen(const View& view, const Fields& query);

// The host variable that names a rack: the one that the steps are given, or else `rack`.
std::string rack_variable(const engine::Plan& plan);

}  // namespace migrate::board
