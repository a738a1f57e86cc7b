#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

Markup phases_screen(const View& view);

}  // namespace migrate::board
