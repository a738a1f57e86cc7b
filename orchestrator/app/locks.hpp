#pragma once

#include <map>
#include <optional>
#include <string>

#include "orchestrator/engine/run/lock_needs.hpp"
#include "state/run_lock.hpp"

namespace migrate::app {

// The locks of one migration that this process holds. A run needs the migration's own: alone, or in a `concurrent`
// runbook shared, and then also that of its phase and those that the phase names.
class Locks {
 public:
  using Mode = state::RunLock::Mode;

  using Wanted = engine::LockNeeds;

  explicit Locks(std::string state_folder) : folder_(std::move(state_folder)) {}

  void take_migration(Mode mode);  // throws LockInUse
  void release_migration() { migration_.reset(); }
  std::optional<Mode> mode() const { return migration_ ? std::optional(migration_->mode()) : std::nullopt; }

  // All or none. Says what is in the way, if anything. `owner` tells this process's runs apart, and may ask again.
  std::optional<std::string> take(const std::string& owner, const Wanted& wanted);
  void release(const std::string& owner);
  bool is_in_the_way(const Wanted& wanted) const;  // one of this process's own

  bool renew();  // as RunLock::renew(), for them all

  // Each of these is about other processes.
  bool migration_is_in_use() const;
  bool migration_is_taken_whole() const;
  Names busy_phases() const;
  std::string path_of(const std::string& phase) const;  // of its lock; the migration's for ""

 private:
  struct Held {
    Held(std::string its_owner, const std::string& path, const std::string& holder)
        : owner(std::move(its_owner)), lock(path, holder) {}

    std::string owner;
    state::RunLock lock;
  };

  std::map<std::string, std::string> paths_of(const Wanted& wanted) const;  // with what each stands for

  std::string folder_;
  std::optional<state::RunLock> migration_;
  std::map<std::string, Held> held_;  // by path
};

}  // namespace migrate::app
