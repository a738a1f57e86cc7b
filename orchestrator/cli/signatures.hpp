#pragma once

#include <optional>
#include <set>
#include <string>

#include "orchestrator/engine/replay/state.hpp"

// OpenSSH signatures over decisions, made and checked by `ssh-keygen -Y`.
namespace migrate::cli {

inline constexpr const char* kSignatureNamespace = "migrate";

// Signs with `key_file`, or with the SSH agent when that is empty. Throws a Failure unless the result is a good
// signature by the decision's own key.
std::string sign(const std::string& statement, const engine::Decision& by, const std::string& key_file);

// Checks decisions as a log is replayed.
class SignatureCheck {
 public:
  // What is wrong with the entry's signature, or with its lack of one.
  std::optional<std::string> fault_in(const engine::State& before, const engine::Entry& entry);

 private:
  std::set<std::string> seen_;  // statements
};

}  // namespace migrate::cli
