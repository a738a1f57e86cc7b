#pragma once

#include <optional>

#include "runbooks/load/load.hpp"
#include "runbooks/load/variables.hpp"

// A phase with `waves` is read once for each, as though it stood alone. This then makes one runbook of the copies.
namespace migrate::load {

struct Waves {
  Value::List all;  // that the phase has, each laid over the defaults
  Value defaults;   // what `wave.X` gives where there are none
};

// From a phase's `waves`, `wave_defaults` and `wave_needs`. Nothing when it has reported an error.
std::optional<Waves> read_waves(const YamlNode& phase, Variables& variables, Diagnostics& diagnostics);

// Puts the wave into the ids of steps and groups, and into all that refers to them. Orders the phases so that each
// comes after those that it waits for.
void settle_waves(Draft& draft, Diagnostics& diagnostics);

}  // namespace migrate::load
