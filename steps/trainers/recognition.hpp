#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/trainers/profile.hpp"

namespace migrate::steps::trainers {

struct Recognised {
  std::string trainer;
  std::optional<std::string> folder;  // of its checkpoints, as written: it may be relative to the job's folder
};

// What a batch script or a command line tells of its trainer. Nothing when it fits no profile, or several.
// A folder that is written with a shell variable is not told.
std::optional<Recognised> recognise(std::string_view script, const std::vector<Profile>& profiles);

}  // namespace migrate::steps::trainers
