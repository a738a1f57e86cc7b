#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// Takes `host`.
Markup node_screen(const View& view, const Fields& query);

}  // namespace migrate::board
