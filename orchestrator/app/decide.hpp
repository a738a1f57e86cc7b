#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/workspace.hpp"
#include "orchestrator/engine/decisions/authority.hpp"

namespace migrate::app {

inline constexpr std::size_t kLargestAttachment = std::size_t{64} << 20;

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

// The parts of decide(), for a decision that is signed elsewhere.

struct SignedStatement {
  std::string head;  // of the log that the person saw
  std::string statement;
  std::string signature;
};

void check_attachment(const std::string& name, std::string_view bytes, const engine::Secrets& secrets);
void note_runs(const Workspace& workspace, engine::Caller& caller);  // those of other processes

// Makes the decision on a copy of the state. False when it would record nothing.
bool try_out(const Workspace& workspace, const engine::Caller& caller, const Decide& decision);

// Makes it on the true state, inside the write lock. It is refused unless it comes to the statement that was signed.
std::vector<engine::Event> record_decision(Workspace& workspace, engine::Caller caller, const SignedStatement& prepared,
                                           std::vector<std::string> attachments, const std::string& action,
                                           const std::string& phase, const Decide& decision);

}  // namespace migrate::app
