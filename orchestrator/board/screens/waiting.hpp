#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// Takes `as`, a person's name.
Markup waiting_screen(const View& view, const Fields& query);

// Who is waited for and why, and the button that answers. `at_gate` where the evidence is on the same screen.
Markup awaited_card(const View& view, const report::Awaited& awaited, bool at_gate);

Markup rejection_button(const View& view, const engine::PhasePlan& phase, const std::string& digest);

}  // namespace migrate::board
