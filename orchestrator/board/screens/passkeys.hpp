#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// How each owner signs, and the way to a new passkey.
Markup passkeys_screen(const View& view, const std::string& relying_party);

}  // namespace migrate::board
