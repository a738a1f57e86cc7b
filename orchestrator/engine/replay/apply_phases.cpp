#include "orchestrator/engine/replay/apply_phases.hpp"

namespace migrate::engine {
namespace {

class PhaseApplier {
 public:
  PhaseApplier(State& state, const Event& event) : state_(state), event_(event) {}

  void operator()(const MigrationOpened& opened) {
    state_.migration = opened;
    state_.opened = event_.time;
  }

  void operator()(const RosterRecorded& recorded) {
    state_.roster = recorded.roster;
    std::erase_if(state_.owner_since, [&](const auto& owner) { return !state_.roster.people.contains(owner.first); });
    for (const auto& [name, identity] : state_.roster.people) state_.owner_since.emplace(name, event_.seq);
  }

  void operator()(const PhaseDefined& defined) {
    if (!phase().begun()) phase().first_defined = event_.seq;
    phase().define();
    phase().definition = defined.definition;
    // Undoing an edit restores the old digest, which must not revive an approval: steps may have run meanwhile.
    sign_off().approvals.clear();
  }

  void operator()(const RunStarted& started) {
    state_.run = {event_.seq, started.mode, event_.phase, started.by.person, ""};
    if (started.mode != RunMode::run) return;
    state_.last_phase = event_.phase;
    phase().start_run();
  }

  void operator()(const RunEnded& ended) {
    if (ended.mode == RunMode::run) phase().end_run(static_cast<Exit>(ended.exit));
    if (ended.mode == RunMode::abort) {
      for (auto& [id, record] : state_.phases) record.abort();
    }
    state_.run = {};
  }

  void operator()(const GatePassed& passed) {
    phase().pass();
    sign_off().pass = dated(passed);
  }

  void operator()(const GateReopened& /*unused*/) { phase().reopen(); }

  void operator()(const Approved& approved) {
    sign_off().approvals.push_back(dated(approved));
    sign_off().rejections.erase(approved.by.person);
  }

  void operator()(const Rejected& rejected) {
    sign_off().rejections.insert_or_assign(rejected.by.person, dated(rejected));
    std::erase_if(sign_off().approvals, [&](const auto& given) { return given.act.by.person == rejected.by.person; });
  }

  void operator()(const Waived& waived) { sign_off().waivers.push_back(dated(waived)); }

  void operator()(const Excluded& excluded) {
    for (const auto& host : excluded.hosts) {
      state_.excluded.emplace(host, event_.seq);
      state_.excluded_during[host].push_back(event_.phase);
    }
    state_.last_exclusion = event_.seq;
  }

  void operator()(const Included& included) {
    for (const auto& host : included.hosts) {
      state_.excluded.erase(host);
      state_.excluded_during.erase(host);
    }
    state_.last_exclusion = event_.seq;
  }

  void operator()(const AbortRequested& abort) {
    if (state_.run.started != 0) state_.run.aborted_by = abort.by.person.empty() ? abort.by.login : abort.by.person;
  }

  void operator()(const RollbackStarted& rollback) {
    for (const auto& id : rollback.phases) state_.phases[id].start_rollback();
  }

  void operator()(const RollbackEnded& rollback) {
    for (const auto& id : rollback.phases) {
      PhaseRecord& record = state_.phases[id];
      record.end_rollback();
      record.last_rollback = event_.seq;
      record.sign_off = {};
    }
  }

  void operator()(const AttemptStarted& start) {
    if (!start.undo) note_runner(state_.run.person, event_.actor);
  }

  void operator()(const Attested& attested) {
    sign_off().attestations.insert_or_assign(attested.id, dated(attested));
    if (!event_.step.empty()) note_runner(attested.by.signature.empty() ? "" : attested.by.person, attested.by.login);
  }

  void operator()(const Amended& amended) {
    for (const auto& id : amended.dropped_phases) state_.phases.erase(id);
  }

  void operator()(const auto& /*of no concern to phases*/) {}

 private:
  PhaseRecord& phase() { return state_.phases[event_.phase]; }
  PhaseSignOff& sign_off() { return phase().sign_off; }

  template <typename Act>
  Dated<Act> dated(const Act& act) const {
    return {event_.seq, event_.time, event_.step, act};
  }

  void note_runner(const std::string& person, const std::string& login) {
    if (person.empty()) sign_off().run_by_logins.insert(login);
    if (!person.empty()) sign_off().run_by_people.insert(person);
  }

  State& state_;
  const Event& event_;
};

}  // namespace

void apply_to_phases(State& state, const Event& event) { std::visit(PhaseApplier(state, event), event.payload); }

}  // namespace migrate::engine
