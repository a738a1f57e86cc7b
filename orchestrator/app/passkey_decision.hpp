#pragma once

#include <string>
#include <vector>

#include "orchestrator/app/decide.hpp"
#include "orchestrator/app/passkey.hpp"

// A decision by someone who has no login here. It is proposed, signed in a browser, and then made; nothing is kept in
// between. Until a signature has been verified nothing is written, not even a refusal.
namespace migrate::app {

struct PasskeyRequest {
  std::string person;
  std::string reason;
  std::vector<engine::Attachment> files;
  std::string relying_party;  // the host name in the person's browser
  std::string origin;
};

struct Proposal {
  state::Head head;  // of the log that the person saw
  std::string statement;
};

struct ProposedDecision {
  Proposal proposal;
  engine::EventDraft decision;
};

// What the person would have to sign. Throws a Failure if the decision would be refused.
ProposedDecision propose(const Workspace& workspace, const PasskeyRequest& request, const Decide& decision);

struct PasskeySignature {
  Proposal proposal;
  std::string key;
  std::string armoured;
};

// Throws a Failure unless the assertion is the person's own, for this proposal, and still unused.
PasskeySignature authenticate(const Workspace& workspace, const PasskeyRequest& request, Proposal proposal,
                              const Assertion& assertion);

// As decide() does. `contents` are those of the request's files.
std::vector<engine::Event> decide_with_passkey(Workspace& workspace, const PasskeyRequest& request,
                                               std::vector<std::string> contents, const PasskeySignature& signature,
                                               const std::string& action, const std::string& phase,
                                               const Decide& decision);

}  // namespace migrate::app
