#pragma once

#include <string>
#include <string_view>

namespace migrate::steps {

// The line without the labels that launchers put before a rank's output. They can be nested: " 3: [default1]:text".
std::string_view without_rank_labels(std::string_view line);

// The line without terminal colours.
std::string without_colours(std::string_view line);

}  // namespace migrate::steps
