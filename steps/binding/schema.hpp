#pragma once

#include "base/value.hpp"

namespace migrate {

// A JSON Schema of migration.yaml for editors, with the built-in kinds, their parameters and the formats.
Value migration_schema();

}  // namespace migrate
