#pragma once

#include <vector>

#include "orchestrator/engine/log/events.hpp"

namespace migrate::report {

// An amendment in a few lines: only the parts of each value that differ, and each difference once.
Names short_changes(const std::vector<engine::Change>& changes);

}  // namespace migrate::report
