#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/steps/support/drive.hpp"

namespace migrate::steps::test {

// Runs a kind's real scripts on this machine, whichever host they name, in a scratch folder that is also $HOME.
class LocalShell {
 public:
  LocalShell();
  ~LocalShell();
  LocalShell(const LocalShell&) = delete;
  LocalShell& operator=(const LocalShell&) = delete;

  const std::string& folder() const { return folder_; }
  // Writes a file below the folder, and gives its whole path.
  std::string write(std::string_view relative_path, std::string_view text) const;
  // Puts a shell script first on PATH.
  void install(std::string_view tool, std::string_view script) const;
  // From now on PATH holds only these of the machine's tools, and what install() put there.
  void keep_only(const std::vector<std::string>& tools);
  void set_env(std::string name, std::string value);  // may replace PATH

  // Side by side, as a real round: services start first and are stopped last.
  std::vector<CommandResult> run_round(const std::vector<Command>& commands);
  CommandResult run(const Command& command) { return run_round({command}).front(); }
  RoundResponder rounds();
  Outcome drive(const Trial& trial) { return drive_rounds(trial, rounds()); }

 private:
  std::string folder_;
  Variables env_;
  int started_ = 0;
};

}  // namespace migrate::steps::test
