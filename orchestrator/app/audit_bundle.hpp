#pragma once

#include <optional>
#include <string>

#include "orchestrator/app/migration_folder.hpp"
#include "state/event.hpp"

namespace migrate::app {

struct Bundle {
  std::string folder;
  state::Head head;
  std::size_t evidence = 0;
  std::size_t signatures = 0;
};

// Writes the log, its evidence and its signatures into a new or empty folder, by default audit-HEAD in the migration's.
// A log that is not sound is refused.
Bundle export_bundle(const MigrationFolder& migration, const std::optional<std::string>& destination);

}  // namespace migrate::app
