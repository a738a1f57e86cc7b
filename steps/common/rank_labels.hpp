#pragma once

#include <string>
#include <string_view>

namespace migrate::steps {

// The line without the labels that launchers put before a rank's output. They can be nested: " 3: [default1]:text".
std::string_view without_rank_labels(std::string_view line);

// mpirun --tag-output passes on pieces of lines as they come, each behind its rank's tag. This gives each rank's whole
// lines, with one tag at the start of each.
std::string with_tagged_lines_joined(std::string_view output);

// The text without terminal colours.
std::string without_colours(std::string_view text);

}  // namespace migrate::steps
