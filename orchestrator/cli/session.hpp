#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/cli/command.hpp"
#include "orchestrator/cli/ledger.hpp"
#include "orchestrator/cli/signatures.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/engine/decisions/authority.hpp"
#include "orchestrator/engine/gate/references.hpp"
#include "orchestrator/remote/fleet.hpp"
#include "state/run_lock.hpp"

namespace migrate::cli {

// .migrate, or the rehearsal's own folder in it.
std::string state_folder(const Invocation& invocation);
std::string store_path(const Invocation& invocation);

// One command's hold on a migration: its files, its state, and the run lock if it needs that.
class Session {
 public:
  enum class Access {
    read,    // writes nothing
    decide,  // appends beside a run
    run,     // holds the run lock
    aside,   // the same, for results that count toward no gate
  };

  Session(const Invocation& invocation, Access access);
  Session(const Invocation& invocation, Access access, Migration migration);

  const Invocation& invocation() const { return invocation_; }
  const engine::Plan& plan() const { return plan_; }
  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }
  const engine::State& state() const { return ledger_.state(); }
  engine::Situation situation() const { return {plan_, state(), now()}; }

  // By what the operator typed; a Failure when there is none.
  const engine::PhasePlan& phase(const std::string& id_or_name) const;
  const engine::StepPlan& step(const std::string& id) const;

  bool run_alive() const;  // in another process

  // Makes a person's decision, by --as, --key, --reason and --file. It is checked once to find what to sign, and
  // again inside the write lock. A refusal is recorded, and thrown.
  std::vector<engine::Entry> decide(const std::string& action, const std::string& phase,
                                    const std::function<void(const engine::Desk&)>& decision);

  // Those that can be read. One that `needed` steps use and that cannot be read is a Failure.
  engine::Secrets secrets(const std::vector<const engine::StepPlan*>& needed = {}) const;
  remote::FleetOptions fleet_options(const engine::Secrets& secrets) const;

 private:
  void check_opening();

  const Invocation& invocation_;
  engine::Plan plan_;
  std::string folder_;
  std::optional<state::RunLock> lock_;
  SignatureCheck signatures_;
  Ledger ledger_;
};

Obstacle what_follows(const Session& session);  // the first phase that has not passed, or the report

// --reason, --file, --as and --key, after `own`.
std::vector<Argument> with_decision_arguments(std::vector<Argument> own, bool needs_reason = true);

}  // namespace migrate::cli
