#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "base/lists.hpp"
#include "base/result.hpp"
#include "runbooks/shipped.hpp"

namespace migrate::app {

// Writes the files into `folder`, and gives their paths there. If one of them exists, none is written.
Result<Names> write_new_files(const std::vector<ShippedFile>& files, const std::filesystem::path& folder);

// Writes the shipped files under each of `parts` into `folder`, and gives their paths there, which lack the first
// folder of the part. Nothing is ever overwritten.
Result<Names> unpack_shipped(const Names& parts, const std::filesystem::path& folder);

// Makes the folder if need be, and lets the group write to it. What migrate writes there later follows suit.
std::optional<Error> make_team_folder(const std::filesystem::path& folder, const std::string& group_name);

}  // namespace migrate::app
