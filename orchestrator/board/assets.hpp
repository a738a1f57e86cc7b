#pragma once

#include <vector>

#include "runbooks/shipped.hpp"

namespace migrate::board {

std::vector<ShippedFile> asset_files();  // "board/assets/page.js"

}  // namespace migrate::board
