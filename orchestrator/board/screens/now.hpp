#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// Go or no-go, the downtime, what runs, and who is waited for.
Markup now_screen(const View& view);

Markup clock_face(Duration elapsed);  // "1:02:09"

}  // namespace migrate::board
