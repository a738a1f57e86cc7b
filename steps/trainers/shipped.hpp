#pragma once

#include "base/value.hpp"

namespace migrate::steps::trainers {

// The YAML files of this folder, by name.
const Value& shipped_profiles();

}  // namespace migrate::steps::trainers
