#pragma once

#include <optional>
#include <set>
#include <string>

#include "orchestrator/engine/replay/state.hpp"

// OpenSSH signatures over decisions, made and checked by `ssh-keygen -Y`.
namespace migrate::app {

inline constexpr const char* kSignatureNamespace = "migrate";

struct SigningKey {
  std::string file;         // empty for the SSH agent
  bool may_prompt = false;  // ssh-keygen may ask for a passphrase on this process's terminal
};

// Throws a Failure unless the result is a good signature by the decision's own key.
std::string sign(const std::string& statement, const engine::Decision& by, const SigningKey& signing_key);

bool verifies(const std::string& statement, const std::string& key, const std::string& signature);

// Checks decisions as a log is replayed.
class SignatureCheck {
 public:
  // What is wrong with the event's signature, or with its lack of one.
  std::optional<std::string> fault_in(const engine::State& before, const engine::Event& event);

 private:
  std::set<std::string> seen_;  // statements
};

}  // namespace migrate::app
