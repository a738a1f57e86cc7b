#pragma once

#include <string>
#include <vector>

#include "base/value.hpp"
#include "steps/traffic/router.hpp"

namespace migrate::steps::traffic {

// A table for each rule of a Gateway API route that has a backend on either side.
Result<std::vector<Table>> read_route(const Value& route, const Sides& sides);

// A JSON patch, which the API server refuses if the route was edited since it was read.
Value route_patch(const std::vector<Change>& changes);

}  // namespace migrate::steps::traffic
