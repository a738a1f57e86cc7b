#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "orchestrator/app/event_log.hpp"
#include "orchestrator/app/locks.hpp"
#include "orchestrator/app/migration_folder.hpp"
#include "orchestrator/app/signatures.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/engine/gate/references.hpp"
#include "orchestrator/remote/fleet.hpp"

namespace migrate::app {

// A migration, opened for one request: its files, its log, and the run lock if the request needs that.
class Workspace {
 public:
  enum class Access {
    read,    // writes nothing
    decide,  // appends to the log, even beside a run
    run,     // holds the migration's lock, which in a `concurrent` runbook others share
    ad_hoc,  // the same, for results that count toward no gate
    whole,   // holds that lock alone
  };

  // Told of trouble that stops nothing.
  using Warn = std::function<void(std::string_view warning)>;

  Workspace(const MigrationFolder& folder, Access access, Warn warn);
  Workspace(MigrationFolder folder, Access access, Warn warn, Migration migration);  // whose files are loaded already
  // With Access::read. `witness` is told of every event from the first, so no snapshot is used.
  Workspace(MigrationFolder folder, Warn warn, Migration migration, EventLog::Inspector witness);
  ~Workspace();

  const MigrationFolder& folder() const { return folder_; }
  const engine::Plan& plan() const { return *plan_; }
  void replace_files(Migration migration);  // between runs: what pointed into the old plan dangles
  EventLog& log() { return log_; }
  const EventLog& log() const { return log_; }
  const engine::State& state() const { return log_.state(); }
  engine::Situation situation() const { return {plan(), state(), now()}; }

  // Each throws a Failure when there is none.
  const engine::PhasePlan& phase(const std::string& id_or_name) const;
  std::vector<const engine::PhasePlan*> waves_of(const std::string& id_or_name) const;  // or the one phase
  const engine::StepPlan& step(const std::string& id) const;
  std::vector<const engine::StepPlan*> step_or_group(const std::string& id) const;

  Locks& locks() { return locks_; }
  const Locks& locks() const { return locks_; }
  void take_lock();             // as Access::run does, by today's files
  Names phases_in_use() const;  // by other processes; all of them when one has the whole migration
  void warn(std::string_view warning) const { warn_(warning); }

  remote::FleetOptions fleet_options(const engine::Secrets& secrets) const;

 private:
  std::string locked_folder(Access access);
  void open_new_log();
  void check_opening() const;

  MigrationFolder folder_;
  Warn warn_;
  std::unique_ptr<const engine::Plan> plan_;
  Locks locks_;
  SignatureCheck signatures_;
  EventLog log_;
};

// Advises the first phase that has not passed, or else the report.
Obstacle what_follows(const Workspace& workspace);

}  // namespace migrate::app
