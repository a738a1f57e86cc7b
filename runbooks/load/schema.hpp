#pragma once

#include "base/value.hpp"

namespace migrate::load {

// The JSON Schema of migration.yaml.
Value runbook_schema();

}  // namespace migrate::load
