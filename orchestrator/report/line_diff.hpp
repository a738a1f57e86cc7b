#pragma once

#include <string_view>
#include <vector>

namespace migrate::report {

using Lines = std::vector<std::string_view>;

struct LineChange {
  bool added = false;  // else removed
  std::string_view text;
};

// By the longest common subsequence, once the shared head and tail are gone. Outputs too unlike for that to be quick
// are given whole.
std::vector<LineChange> diff_lines(const Lines& common, const Lines& odd);

}  // namespace migrate::report
