#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/workspace.hpp"
#include "orchestrator/engine/decisions/authority.hpp"

namespace migrate::app {

// Who makes a decision, and why.
struct DecisionRequest {
  std::string person;  // empty for whoever has this process's login
  SigningKey key;
  std::optional<std::string> reason;
  Names attachments;  // paths
};

// One of the functions in engine/decisions, with its arguments bound.
using Decide = std::function<void(const engine::Authority&)>;

// Makes the decision, and gives the events that it added to the log. A refusal is recorded as one of `action` in
// `phase`, and thrown.
std::vector<engine::Event> decide(Workspace& workspace, const DecisionRequest& request, const std::string& action,
                                  const std::string& phase, const Decide& decision);

// The requester's signature for a run, so that others on a shared account can still approve it independently.
// Empty when the request names no person, or one without a key.
engine::Decision sign_for_run(Workspace& workspace, const DecisionRequest& request, const engine::PhasePlan& phase,
                              bool retry_failed);

}  // namespace migrate::app
