#pragma once

#include <map>
#include <string>
#include <vector>

#include "orchestrator/app/workspace.hpp"

namespace migrate::app {

// One built-in kind, run outside the runbook as `exec` runs a command. It reaches excluded hosts too.
struct Errand {
  std::string kind;
  Names hosts;
  Value::Map with;
  Environment env;
  bool sudo = false;
  std::string purpose;  // for the audit log
};

struct ErrandResult {
  struct OnHost {
    engine::AttemptEnded ended;
    std::string output;  // of its last command
  };
  std::vector<Obstacle> obstacles;  // empty only if it ended well everywhere
  std::map<std::string, OnHost> hosts;
};

// Takes the run lock, so the caller must not hold it. Throws when it is interrupted.
ErrandResult run_errand(const MigrationFolder& folder, const Workspace::Warn& warn, const Errand& errand);

}  // namespace migrate::app
