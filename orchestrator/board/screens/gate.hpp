#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// Takes `phase`, and the filters of its history.
Markup gate_screen(const View& view, const Fields& query);

}  // namespace migrate::board
