#pragma once

#include <optional>
#include <string>

#include "orchestrator/app/workspace.hpp"

namespace migrate::app {

// Those of `selector`. Without one: the whole inventory, with `local` if a step uses it, less the excluded.
Names chosen_hosts(const Workspace& workspace, const std::optional<std::string>& selector);

}  // namespace migrate::app
