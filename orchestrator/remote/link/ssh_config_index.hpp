#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace migrate::remote {

std::string home_folder();

// Knows just enough of an OpenSSH configuration to prove that two hosts get the same settings from it.
// What the settings are is left to `ssh -G`.
class SshConfigIndex {
 public:
  explicit SshConfigIndex(const std::string& config);  // empty for the user's and the system's

  // Equal for hosts whose settings differ at most in HostName. Absent when that cannot be proved.
  std::optional<std::string> signature(const std::string& destination) const;

  // The one HostName, with %h unexpanded, that can have turned `destination` into `hostname`.
  std::optional<std::string> hostname_rule(const std::string& destination, const std::string& hostname) const;
  static std::string apply_hostname_rule(const std::string& rule, const std::string& destination);

 private:
  void read(const std::string& path, const std::string& base, int depth);

  std::vector<std::vector<std::string>> blocks_;  // the patterns of each Host line
  std::set<std::string> hostname_rules_{"%h"};
  bool opaque_ = false;  // it holds something, such as Match, that this class cannot reason about
};

}  // namespace migrate::remote
