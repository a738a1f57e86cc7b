#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// The phases as boxes, each after those that it follows. It runs across for a wide screen, and down for a narrow one.
// `times` has a line of text for each phase, and `critical` the ids of those on the critical path.
Markup phase_graph(const View& view, const Names& times, const Names& critical);

}  // namespace migrate::board
