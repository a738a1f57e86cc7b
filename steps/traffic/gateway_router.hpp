#pragma once

#include <memory>
#include <string>

#include "steps/traffic/router.hpp"

namespace migrate::steps::traffic {

inline constexpr const char* kHttpRoutes = "httproutes.gateway.networking.k8s.io";

// The HTTPRoute that the parameter `route` names, through kubectl on `host`. It borrows `params`.
std::unique_ptr<Router> gateway_router(const Params& params, std::string host, Sides sides);

}  // namespace migrate::steps::traffic
