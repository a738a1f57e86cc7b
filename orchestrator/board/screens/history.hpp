#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// The audit log with its filters, newest first: all of it, or what bears on the query's `phase`.
Markup history(const View& view, std::string_view screen, const Fields& query);

Markup latest_events(const View& view, std::size_t count);  // a line each

}  // namespace migrate::board
