#pragma once

#include <array>
#include <string_view>
#include <tuple>

#include "orchestrator/engine/log/events.hpp"

// The stored name of every field, in the order of its struct. A struct that gains a member stops compiling until it
// is listed here. Stored names never change, and a field that old logs lack keeps its default.
namespace migrate::engine {

template <typename T>
struct StoredFields;

template <typename T>
concept HasFields = requires { StoredFields<T>::names; };

#define MIGRATE_FIELDS(Type, ...)                           \
  template <>                                               \
  struct StoredFields<Type> {                               \
    static constexpr std::string_view names = #__VA_ARGS__; \
    static auto tie(auto& whole_) {                         \
      auto& [__VA_ARGS__] = whole_;                         \
      return std::tie(__VA_ARGS__);                         \
    }                                                       \
  }

// Calls visit(name, member) for each member.
template <typename T, typename Visit>
void each_field(T& whole, Visit visit) {
  std::string_view rest = StoredFields<std::remove_const_t<T>>::names;
  const auto next_name = [&rest] {
    const std::string_view name = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), name.size() + 2));
    return name;
  };
  std::apply([&](auto&... member) { (visit(next_name(), member), ...); },
             StoredFields<std::remove_const_t<T>>::tie(whole));
}

MIGRATE_FIELDS(steps::Missing, missing);
MIGRATE_FIELDS(steps::Measurement, metric, subject, value, unit, host, basis, better);
MIGRATE_FIELDS(steps::Finding, severity, host, message, remedy);
MIGRATE_FIELDS(remote::Claim, host, slot, attempt, token, exclusive);
MIGRATE_FIELDS(remote::HostIdentity, spool, boot);
MIGRATE_FIELDS(Identity, login, key);
MIGRATE_FIELDS(Roster, people, layers, phase_owners, signatures_required);
MIGRATE_FIELDS(StepDefinition, id, fields);
MIGRATE_FIELDS(PhaseDefinition, fields, steps, addresses);
MIGRATE_FIELDS(Change, what, before, after);
MIGRATE_FIELDS(Attachment, name, evidence);
MIGRATE_FIELDS(Decision, person, login, reason, files, key, head, signature);
MIGRATE_FIELDS(HostsEnded, hosts, state, reason);
MIGRATE_FIELDS(JudgedValue, subjects, value, verdict, note);
MIGRATE_FIELDS(JudgedCriterion, id, verdict, measured, required, values);
MIGRATE_FIELDS(WaivedValue, subject, verdict, value, shortfall);

MIGRATE_FIELDS(MigrationOpened, name, id, rehearsal);
MIGRATE_FIELDS(RosterRecorded, roster);
MIGRATE_FIELDS(PhaseDefined, digest, definition, changes, reset);
MIGRATE_FIELDS(RunStarted, mode, retry_failed, by);
MIGRATE_FIELDS(RunEnded, mode, exit, reasons);
MIGRATE_FIELDS(Refused, action, reasons);
MIGRATE_FIELDS(AttemptStarted, hosts, item, number, tries, effect, undo, repeat, together, keep_results, definition,
               inputs);
MIGRATE_FIELDS(AttemptResumed, attempt);
MIGRATE_FIELDS(CommandStarted, attempt, key, round, effect, claim, identity, script, timeout_ms, max_output, sudo,
               reboot, service);
MIGRATE_FIELDS(CommandEnded, attempt, host, key, round, effect, how, exit_code, out, err, out_cut, err_cut, ended,
               foreign_attempt, reason);
MIGRATE_FIELDS(ContactLost, attempt, host, reason);
MIGRATE_FIELDS(HostsReleased, attempt, hosts);
MIGRATE_FIELDS(AttemptEnded, attempt, undo, outcomes, measurements, findings, artifacts, measured, will_retry);
MIGRATE_FIELDS(Skipped, hosts, item, reason);
MIGRATE_FIELDS(ExpectationMissed, hosts, item, reason);
MIGRATE_FIELDS(Remeasured, steps, reason);
MIGRATE_FIELDS(GatePassed, definition, digest, criteria, approvals, approved_by);
MIGRATE_FIELDS(GateHeld, definition, digest, criteria, approvals, approved_by);
MIGRATE_FIELDS(GateChecked, definition, digest, criteria, approvals, approved_by);
MIGRATE_FIELDS(GateReopened, reason);
MIGRATE_FIELDS(Attested, id, layer, statement, digest, effect, by);
MIGRATE_FIELDS(Approved, digest, by);
MIGRATE_FIELDS(Rejected, digest, by);
MIGRATE_FIELDS(Waived, id, digest, values, by);
MIGRATE_FIELDS(Resolved, hosts, outcome, effect, by);
MIGRATE_FIELDS(Redone, hosts, effect, by);
MIGRATE_FIELDS(Excluded, hosts, by);
MIGRATE_FIELDS(Included, hosts, by);
MIGRATE_FIELDS(Amended, digest, changes, renames, dropped_phases, by);
MIGRATE_FIELDS(AbortRequested, by);
MIGRATE_FIELDS(RollbackStarted, phases, by);
MIGRATE_FIELDS(RollbackEnded, phases, steps, left);
MIGRATE_FIELDS(Noted, action, text);

// In the order of Record's alternatives.
inline constexpr std::array<std::string_view, std::variant_size_v<Record>> kRecordTypes{
    "migration.opened", "owners.recorded", "phase.defined",    "run.started",   "run.ended",       "refused",
    "attempt.started",  "attempt.resumed", "command.started",  "command.ended", "contact.lost",    "attempt.ended",
    "step.skipped",     "expect.missed",   "steps.remeasured", "gate.passed",   "gate.held",       "gate.checked",
    "gate.reopened",    "attested",        "approved",         "rejected",      "waived",          "resolved",
    "redone",           "excluded",        "included",         "amended",       "abort.requested", "rollback.started",
    "rollback.ended",   "noted",           "attempt.released"};

}  // namespace migrate::engine
