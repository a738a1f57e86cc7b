#pragma once

#include <functional>
#include <string>
#include <vector>

#include "orchestrator/discovery/drafts/drafts.hpp"
#include "orchestrator/discovery/survey/survey.hpp"

// The part of `discover` that contacts hosts and writes files.
namespace migrate::app {

struct DiscoveryRequest {
  std::string folder;  // the migration's
  discovery::Lead cloud;
  discovery::Lead colo;
  std::string ssh_config;  // empty for the runbook's
  std::function<void(const std::vector<discovery::Question>&)> on_asking;
};

struct Discovered {
  discovery::Facts facts;
  std::vector<discovery::Draft> drafts;
  std::string folder;  // a new one within the migration's, which holds them
  Names edited;        // the files whose place they would take, and which hold someone's work
};

// Throws a Failure, and writes nothing, when a login host cannot be read.
Discovered discover(const DiscoveryRequest& request);

}  // namespace migrate::app
