#pragma once

#include <optional>

#include "steps/framework/measurement.hpp"
#include "steps/traffic/table.hpp"

namespace migrate::steps::traffic {

// For a table that sends everything to `side`: what a reload of its router's file would undo.
std::optional<Finding> undone_by_a_reload(const Table& table, Side side, Severity severity);

}  // namespace migrate::steps::traffic
