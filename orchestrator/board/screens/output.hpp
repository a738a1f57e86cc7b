#pragma once

#include "orchestrator/app/event_log.hpp"
#include "orchestrator/board/screens/markup.hpp"

namespace migrate::board {

// What the step's commands printed on the host, folded with the hosts that printed the same, and then what others did.
Markup output_of(const app::EventLog& log, const std::string& step, const std::string& host);

}  // namespace migrate::board
