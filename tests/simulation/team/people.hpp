#pragma once

#include <cstdint>

#include "tests/simulation/world.hpp"

namespace migrate::simulation::team {

// One migration that several people work on at once. Throws a Violation when a checker objects.
void simulate(std::uint64_t seed, Tally& tally, bool tracing);

}  // namespace migrate::simulation::team
