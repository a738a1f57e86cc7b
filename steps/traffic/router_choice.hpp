#pragma once

#include <memory>
#include <vector>

#include "steps/traffic/router.hpp"

namespace migrate::steps::traffic {

using Routers = std::vector<std::unique_ptr<Router>>;

// The parameters that say where the weights are, which traffic.shift and traffic.check share.
std::vector<ParamSpec> router_params();
std::optional<Error> check_router(const Params& params);
Routers routers_of(const Params& params, const std::string& own_host);

Names router_programs(const Params& params);
Names balancer_programs(const Params& params, std::string_view parameter);

}  // namespace migrate::steps::traffic
