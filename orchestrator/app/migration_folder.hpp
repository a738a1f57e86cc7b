#pragma once

#include <string>

namespace migrate::app {

// Where a migration's files are, and which of its two states is meant.
struct MigrationFolder {
  std::string path = ".";
  bool rehearsal = false;

  std::string state_folder() const {
    return (path == "." ? "" : path + "/") + (rehearsal ? ".migrate/rehearsal" : ".migrate");
  }
  std::string store_path() const { return state_folder() + "/state.db"; }
};

}  // namespace migrate::app
