#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

Markup jobs_screen(const View& view);

// What the running copies say of their progress.
Markup running_copies(const View& view);

}  // namespace migrate::board
