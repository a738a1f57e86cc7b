#pragma once

#include <optional>
#include <string>

#include "orchestrator/cost/model.hpp"

namespace migrate::cost {

std::optional<Study> load_study(const std::string& path, Diagnostics& diagnostics);

}  // namespace migrate::cost
