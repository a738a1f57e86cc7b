#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "base/file_stamps.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// Follows a migration's log, files and locks, and writes nothing. Like the report, it believes no snapshot and checks
// every signature.
class LiveMigration {
 public:
  LiveMigration(app::MigrationFolder folder, const app::Workspace::Warn& warn);  // throws as opening a workspace does
  ~LiveMigration();

  // Looks again, unless it has just done so. True when view() or trouble() is new.
  bool refresh();

  const View* view() const { return view_ ? &*view_ : nullptr; }     // null while the log cannot be read
  const std::vector<Obstacle>& trouble() const { return trouble_; }  // why that is

 private:
  using Clock = std::chrono::steady_clock;
  struct Following;

  bool look();
  bool reload_files();

  app::MigrationFolder folder_;
  std::unique_ptr<Following> following_;
  std::optional<View> view_;
  std::vector<Obstacle> trouble_;
  std::vector<Obstacle> file_errors_;
  Names in_use_;
  Clock::time_point next_look_;
  Clock::time_point viewed_;
};

}  // namespace migrate::board
