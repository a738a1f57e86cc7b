#pragma once

#include <filesystem>
#include <string_view>

#include "base/lists.hpp"
#include "base/result.hpp"

namespace migrate::app {

// Writes the shipped files under `prefix` into `folder`, and gives their paths there. Nothing is ever overwritten.
Result<Names> unpack_shipped(std::string_view prefix, const std::filesystem::path& folder);

}  // namespace migrate::app
