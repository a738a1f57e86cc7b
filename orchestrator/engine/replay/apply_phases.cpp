#include <utility>

#include "orchestrator/engine/log/obstacles.hpp"
#include "orchestrator/engine/replay/apply.hpp"

namespace migrate::engine {
namespace {

class PhaseApplier {
 public:
  PhaseApplier(State& state, const Entry& entry) : state_(state), entry_(entry) {}

  void operator()(const MigrationOpened& opened) {
    state_.migration = opened;
    state_.opened = entry_.time;
  }

  void operator()(const RosterRecorded& recorded) {
    state_.roster = recorded.roster;
    std::erase_if(state_.owner_since, [&](const auto& owner) { return !state_.roster.people.contains(owner.first); });
    for (const auto& [name, identity] : state_.roster.people) state_.owner_since.emplace(name, entry_.seq);
  }

  void operator()(const PhaseDefined& defined) {
    if (!std::exchange(phase().begun, true)) phase().first_defined = entry_.seq;
    phase().definition = defined.definition;
    // Taking an edit back restores the digest, but not what ran meanwhile.
    phase().approvals.clear();
  }

  void operator()(const RunStarted& started) {
    state_.run = {entry_.seq, started.mode, entry_.phase, started.by.person, ""};
    if (started.mode != RunMode::run) return;
    state_.last_phase = entry_.phase;
    phase().rolled_back = false;
    phase().interrupted = true;  // until the run says how it ended
  }

  void operator()(const RunEnded& ended) {
    if (ended.mode == RunMode::run) phase().interrupted = ended.exit == static_cast<int>(Exit::interrupted);
    if (ended.mode == RunMode::abort) {
      for (auto& [id, record] : state_.phases) record.interrupted = false;
    }
    state_.run = {};
  }

  void operator()(const GatePassed& passed) {
    phase().passed = true;
    phase().pass = dated(passed);
  }

  void operator()(const GateReopened& /*unused*/) { phase().passed = false; }

  void operator()(const Approved& approved) {
    phase().approvals.push_back(dated(approved));
    phase().rejections.erase(approved.by.person);
  }

  void operator()(const Rejected& rejected) {
    phase().rejections.insert_or_assign(rejected.by.person, dated(rejected));
    std::erase_if(phase().approvals, [&](const auto& given) { return given.act.by.person == rejected.by.person; });
  }

  void operator()(const Waived& waived) { phase().waivers.push_back(dated(waived)); }

  void operator()(const Excluded& excluded) {
    for (const auto& host : excluded.hosts) {
      state_.excluded.emplace(host, entry_.seq);
      state_.excluded_during[host].push_back(entry_.phase);
    }
    state_.last_exclusion = entry_.seq;
  }

  void operator()(const Included& included) {
    for (const auto& host : included.hosts) {
      state_.excluded.erase(host);
      state_.excluded_during.erase(host);
    }
    state_.last_exclusion = entry_.seq;
  }

  void operator()(const AbortRequested& abort) {
    if (state_.run.started != 0) state_.run.aborted_by = abort.by.person.empty() ? abort.by.login : abort.by.person;
  }

  void operator()(const RollbackStarted& rollback) {
    for (const auto& id : rollback.phases) {
      state_.phases[id].passed = false;
      state_.phases[id].rolling_back = true;
    }
  }

  void operator()(const RollbackEnded& rollback) {
    for (const auto& id : rollback.phases) {
      PhaseRecord& old = state_.phases[id];
      old = {.begun = old.begun,
             .definition = std::move(old.definition),
             .first_defined = old.first_defined,
             .rolled_back = old.begun,
             .last_void = entry_.seq};
    }
  }

  void operator()(const AttemptStarted& start) {
    if (!start.undo) note_runner(state_.run.person, entry_.actor);
  }

  void operator()(const Attested& attested) {
    phase().attestations.insert_or_assign(attested.id, dated(attested));
    if (!entry_.step.empty()) note_runner(attested.by.signature.empty() ? "" : attested.by.person, attested.by.login);
  }

  void operator()(const Amended& amended) {
    for (const auto& id : amended.dropped_phases) state_.phases.erase(id);
  }

  void operator()(const auto& /*of no concern to phases*/) {}

 private:
  PhaseRecord& phase() { return state_.phases[entry_.phase]; }

  template <typename Act>
  Dated<Act> dated(const Act& act) const {
    return {entry_.seq, entry_.time, entry_.step, act};
  }

  void note_runner(const std::string& person, const std::string& login) {
    if (person.empty()) phase().run_by_logins.insert(login);
    if (!person.empty()) phase().run_by_people.insert(person);
  }

  State& state_;
  const Entry& entry_;
};

}  // namespace

void apply_to_phases(State& state, const Entry& entry) { std::visit(PhaseApplier(state, entry), entry.record); }

}  // namespace migrate::engine
