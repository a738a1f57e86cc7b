#pragma once

#include <cstdint>

#include "tests/simulation/world.hpp"

namespace migrate::simulation {

// One migration from its seed: a storm of faults and careless commands, then calm, in which doing as `migrate` advises
// must lead to the end. Throws a Violation.
void simulate(std::uint64_t seed, Tally& tally, bool tracing);

}  // namespace migrate::simulation
