#pragma once

#include <optional>

#include "runbooks/load/load.hpp"
#include "runbooks/load/variables.hpp"

// A phase with `waves` is read once for each, as though it stood alone. This then makes one runbook of the copies.
namespace migrate::load {

// Empty for none. Nothing after an error.
std::optional<Value::List> read_waves(const YamlNode& node, Variables& variables, Diagnostics& diagnostics);

// Puts the wave into the ids of steps and groups, and into all that refers to them. Orders the phases so that each
// comes after those that it waits for.
void settle_waves(Draft& draft, Diagnostics& diagnostics);

}  // namespace migrate::load
