#pragma once

#include <memory>
#include <string>

#include "steps/traffic/router.hpp"

namespace migrate::steps::traffic {

// Shell text that prints the new side's percentage, and shell text that sets it to $PERCENT.
struct SiteCommands {
  std::string host;
  std::string get;
  std::string set;
};

std::unique_ptr<Router> command_router(SiteCommands commands);

}  // namespace migrate::steps::traffic
