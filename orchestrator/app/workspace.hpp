#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "orchestrator/app/event_log.hpp"
#include "orchestrator/app/migration_folder.hpp"
#include "orchestrator/app/signatures.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/engine/gate/references.hpp"
#include "orchestrator/remote/fleet.hpp"
#include "state/run_lock.hpp"

namespace migrate::app {

// A migration, opened for one request: its files, its log, and the run lock if the request needs that.
class Workspace {
 public:
  enum class Access {
    read,    // writes nothing
    decide,  // appends to the log, even beside a run
    run,     // holds the run lock
    ad_hoc,  // the same, for results that count toward no gate
  };

  // Told of trouble that stops nothing.
  using Warn = std::function<void(std::string_view warning)>;

  Workspace(const MigrationFolder& folder, Access access, Warn warn);
  Workspace(MigrationFolder folder, Access access, Warn warn, Migration migration);  // whose files are loaded already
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
  const engine::StepPlan& step(const std::string& id) const;

  bool has_run_lock() const { return lock_.has_value(); }
  bool renew_run_lock() { return lock_->renew(); }
  bool run_alive() const;  // in another process
  void warn(std::string_view warning) const { warn_(warning); }

  remote::FleetOptions fleet_options(const engine::Secrets& secrets) const;

 private:
  void open_new_log();
  void check_opening() const;

  MigrationFolder folder_;
  Warn warn_;
  std::unique_ptr<const engine::Plan> plan_;
  std::optional<state::RunLock> lock_;
  SignatureCheck signatures_;
  EventLog log_;
};

// Advises the first phase that has not passed, or else the report.
Obstacle what_follows(const Workspace& workspace);

}  // namespace migrate::app
