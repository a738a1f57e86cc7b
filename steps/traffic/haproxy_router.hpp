#pragma once

#include <memory>
#include <string>

#include "steps/traffic/router.hpp"

namespace migrate::steps::traffic {

struct HaproxyBackend {
  std::string host;
  std::string socket;  // a path, or HOST:PORT
  std::string name;
};

std::unique_ptr<Router> haproxy_router(HaproxyBackend backend, Sides sides);

}  // namespace migrate::steps::traffic
