#include "orchestrator/board/live_migration.hpp"

#include <sys/stat.h>

#include "orchestrator/app/edit_watch.hpp"
#include "orchestrator/app/failures.hpp"
#include "orchestrator/app/history.hpp"

namespace migrate::board {
namespace {

using namespace std::chrono_literals;

// With a page's own pause between two requests, this keeps it under a second behind the log.
constexpr auto kBetweenLooks = 400ms;
// Windows open and evidence ages though nothing is written.
constexpr auto kOldestView = 1s;
constexpr auto kBetweenTries = 2s;

ino_t inode_of(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

struct LiveMigration::Following {
  Following(const app::MigrationFolder& folder, const app::Workspace::Warn& warn)
      : files(folder.path),
        store_inode(inode_of(folder.store_path())),
        workspace(folder, warn, files.load(),
                  [this](const engine::State& before, const engine::Event& event) {
                    history.note(before, event);
                    index.note(event);
                  }),
        events(workspace.log()),
        rehearsal(app::MigrationFolder{folder.path, true}.state_folder(), false) {}

  app::EditWatch files;
  ino_t store_inode;
  app::HistoryReader history;
  EventIndex index;
  app::Workspace workspace;
  EventCache events;
  app::EventLog rehearsal;
};

LiveMigration::LiveMigration(app::MigrationFolder folder, const app::Workspace::Warn& warn)
    : folder_(std::move(folder)), following_(std::make_unique<Following>(folder_, warn)) {}

LiveMigration::~LiveMigration() = default;

bool LiveMigration::refresh() {
  if (Clock::now() < next_look_) return false;
  next_look_ = Clock::now() + kBetweenLooks;
  try {
    return look();
  } catch (const std::exception& error) {
    view_.reset();
    following_.reset();
    trouble_ = app::obstacles_of(error);
    next_look_ = Clock::now() + kBetweenTries;
    return true;
  }
}

// While someone is in the middle of an edit, the last files that could be read stay on show.
bool LiveMigration::reload_files() {
  if (!following_->files.needs_loading()) return false;
  view_.reset();
  file_errors_.clear();
  try {
    following_->workspace.replace_files(following_->files.load());
  } catch (const Failure& failure) {
    file_errors_ = {
        {Exit::blocked, "the runbook's files cannot be read, so no run starts: " + std::string(failure.what())}};
  }
  return true;
}

bool LiveMigration::look() {
  // `audit recover` or a restored backup puts another file there, and the open one would never change again.
  if (!following_ || following_->store_inode != inode_of(folder_.store_path())) {
    view_.reset();
    file_errors_.clear();
    following_ = std::make_unique<Following>(folder_, [](std::string_view /*warning*/) {});
  }
  app::Workspace& workspace = following_->workspace;
  const bool was_edited = reload_files();
  // In this order, a run that has just ended is never taken for one that was killed.
  const Names before = std::exchange(in_use_, workspace.phases_in_use());
  const bool has_grown = workspace.log().refresh();
  const bool is_still = view_ && !was_edited && !has_grown && before == in_use_ && in_use_.empty() &&
                        std::ranges::none_of(view_->clocks, &engine::DowntimeClock::running);
  if (is_still && Clock::now() < viewed_ + kOldestView) return false;

  following_->rehearsal.refresh();
  viewed_ = Clock::now();
  const engine::Situation situation = workspace.situation();
  const report::History& history = following_->history.history();
  report::Assessment assessment = report::assess(situation, history, in_use_, file_errors_);
  auto awaited = report::awaited_decisions(situation, assessment.statuses);
  view_.emplace(View{workspace, situation, history, following_->index, following_->events,
                     following_->rehearsal.state(), std::move(assessment), engine::downtimes(situation),
                     std::move(awaited), engine::outstanding(situation),
                     app::read_progress(workspace.log().folder(), workspace.state())});
  return true;
}

}  // namespace migrate::board
