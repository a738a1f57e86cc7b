#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// The named screen, after what heads every screen. The page puts each of the two in its place.
Markup framed(const View& view, const std::string& screen, const Fields& query, const std::string& relying_party);

// In place of any screen, while the log cannot be read.
Markup unreadable(const std::vector<Obstacle>& trouble);

}  // namespace migrate::board
