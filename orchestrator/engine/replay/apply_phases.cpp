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

  void operator()(const HostsRecorded& recorded) {
    for (const auto& [host, address] : recorded.addresses) state_.addresses[host] = address;
  }

  void operator()(const PhaseDefined& defined) {
    if (!phase().begun()) phase().first_defined = event_.seq;
    phase().define();
    phase().definition = defined.definition;
    // Undoing an edit restores the old digest, which must not revive an approval: steps may have run meanwhile.
    sign_off().approvals.clear();
  }

  void operator()(const RunStarted& started) {
    if (started.mode != RunMode::run) return;
    state_.last_phase = event_.phase;
    phase().start_run();
  }

  void operator()(const RunEnded& ended) {
    if (ended.mode == RunMode::run) phase().end_run(static_cast<Exit>(ended.exit));
    if (ended.mode == RunMode::abort) {
      for (auto& [id, record] : state_.phases) {
        if (event_.phase.empty() || id == event_.phase) record.abort();
      }
    }
  }

  void operator()(const GatePassed& passed) {
    phase().pass();
    sign_off().pass = dated(passed);
  }

  void operator()(const GateReopened& /*unused*/) { phase().reopen(); }

  void operator()(const Approved& approved) {
    sign_off().approvals.push_back(dated(approved));
    std::erase_if(sign_off().rejections, [&](const auto& rejection) {
      return present_name(state_.roster, rejection.second.given.act.by) == approved.by.person;
    });
  }

  void operator()(const Rejected& rejected) {
    const auto may_come_to_it = [](const auto& run) {
      return run.second.mode == RunMode::run && !run.second.concurrent;
    };
    const bool during_a_run =
        phase().stage() == PhaseStage::run_unfinished || std::ranges::any_of(state_.runs, may_come_to_it);
    Rejection& rejection = sign_off().rejections[rejected.by.person];
    rejection = {dated(rejected), during_a_run || rejection.stops_changes};
    std::erase_if(sign_off().approvals, [&](const auto& given) { return given.act.by.person == rejected.by.person; });
  }

  void operator()(const Waived& waived) { sign_off().waivers.push_back(dated(waived)); }

  void operator()(const Excluded& excluded) {
    for (const auto& host : excluded.hosts) {
      state_.excluded.emplace(host, event_.seq);
      state_.excluded_during[host].push_back(event_.phase);
      state_.last_exclusion_of[host] = event_.seq;
    }
    state_.last_exclusion = event_.seq;
  }

  void operator()(const Included& included) {
    for (const auto& host : included.hosts) {
      state_.excluded.erase(host);
      state_.excluded_during.erase(host);
      state_.last_exclusion_of[host] = event_.seq;
    }
    state_.last_exclusion = event_.seq;
  }

  void operator()(const Restarted& restarted) { sign_off().items_rolled_back.erase(restarted.item); }

  void operator()(const RollbackStarted& rollback) {
    if (!rollback.item.empty()) {
      sign_off().items_rolled_back.emplace(rollback.item, event_.seq);
      return;
    }
    for (const auto& id : rollback.phases) state_.phases[id].start_rollback();
  }

  void operator()(const RollbackEnded& rollback) {
    if (!rollback.item.empty()) return;
    for (const auto& id : rollback.phases) {
      PhaseRecord& record = state_.phases[id];
      record.end_rollback();
      record.last_rollback = event_.seq;
      record.sign_off = {};
    }
  }

  void operator()(const AttemptStarted& start) {
    if (!start.undo) note_runner({.person = run().person, .login = event_.actor, .key = run().key});
  }

  void operator()(const AttemptResumed& /*unused*/) {
    if (run().started == 0 || run().mode != RunMode::run) return;
    note_runner({.person = run().person, .login = event_.actor, .key = run().key});
  }

  void operator()(const Attested& attested) {
    sign_off().attestations.insert_or_assign(attested.id, dated(attested));
    if (!event_.step.empty()) note_runner(attested.by);
  }

  void operator()(const auto& /*of no concern to phases*/) {}

 private:
  PhaseRecord& phase() { return state_.phases[event_.phase]; }
  const CurrentRun& run() const { return state_.run_of(event_.phase); }
  PhaseSignOff& sign_off() { return phase().sign_off; }

  template <typename Act>
  Dated<Act> dated(const Act& act) const {
    return {event_.seq, event_.time, event_.step, act};
  }

  void note_runner(const Decision& runner) {
    for (Runners* runners : {&sign_off().run_by, &state_.steps[event_.step].run_by}) {
      if (runner.key.empty()) {
        runners->logins.insert(runner.login);
      } else {
        runners->people.insert(runner.person);
        runners->keys.insert(runner.key);
      }
    }
  }

  State& state_;
  const Event& event_;
};

}  // namespace

void apply_to_phases(State& state, const Event& event) { std::visit(PhaseApplier(state, event), event.payload); }

}  // namespace migrate::engine
