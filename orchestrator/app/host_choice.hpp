#pragma once

#include <optional>
#include <set>
#include <string>

#include "orchestrator/app/workspace.hpp"

namespace migrate::app {

std::set<std::string> hosts_of_steps(const engine::Plan& plan);

// Those of `selector`. Without one: the whole inventory, with `local` if a step uses it, less the excluded.
Names chosen_hosts(const Workspace& workspace, const std::optional<std::string>& selector);

}  // namespace migrate::app
