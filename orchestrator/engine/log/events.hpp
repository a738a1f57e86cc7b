#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/lists.hpp"
#include "orchestrator/engine/log/obstacles.hpp"
#include "orchestrator/remote/protocol.hpp"
#include "runbooks/model/effect.hpp"
#include "steps/framework/measurement.hpp"

// What the audit log can say. These are a stored format; stored_fields.hpp gives their spelling.
namespace migrate::engine {

using Seq = std::int64_t;

using Texts = std::map<std::string, std::string>;

enum class HostState { pending, running, ok, failed, unreachable, unknown, skipped, excluded, undone };
enum class Verdict { pass, warn, fail, missing, stale, waived, not_applicable };
enum class RunMode { run, check, rollback, abort, exec };
enum class Resolution { ok, failed, retry };

// Results in the `aside` lane (`check` and `exec`) are recorded, but count toward no gate.
enum class Lane { live, aside };

struct Identity {
  std::string login;
  std::string key;
  bool operator==(const Identity&) const = default;
};

// Who may decide what.
struct Roster {
  std::map<std::string, Identity> people;  // those who own something
  std::map<std::string, Names> layers;     // those that have people
  Texts phase_owners;
  bool signatures_required = false;
  bool operator==(const Roster&) const = default;
};

struct StepDefinition {
  std::string id;
  Texts fields;
  bool operator==(const StepDefinition&) const = default;
};

struct PhaseDefinition {
  Texts fields;
  std::vector<StepDefinition> steps;
  Texts addresses;  // by host, where the inventory gives one
  bool operator==(const PhaseDefinition&) const = default;
};

struct Change {
  std::string what;
  std::string before;
  std::string after;
};

struct Attachment {
  std::string name;
  std::string evidence;
};

// A person's act. `key`, `head` and `signature` are empty when it is unsigned.
struct Decision {
  std::string person;
  std::string login;
  std::string reason;
  std::vector<Attachment> files;
  std::string key;
  std::string head;
  std::string signature;
};

struct MigrationOpened {
  std::string name;
  std::string id;
  bool rehearsal = false;
};

struct RosterRecorded {
  Roster roster;
};

struct PhaseDefined {
  std::string digest;
  PhaseDefinition definition;
  std::vector<Change> changes;
  Names reset;  // steps whose results no longer count, apart from changes that were made
};

struct RunStarted {
  RunMode mode = RunMode::run;
  bool retry_failed = false;
  Decision by;  // names a person only when they signed for it
};

struct RunEnded {
  RunMode mode = RunMode::run;
  int exit = 0;
  Names reasons;
};

struct Refused {
  std::string action;
  Names reasons;
};

// One try at a step: on one host, or on all its hosts together. Its id is this event's seq.
struct AttemptStarted {
  Names hosts;
  std::string item;
  int number = 1;  // of its claims
  int tries = 1;   // since it was last asked for
  Effect effect = Effect::change;
  bool undo = false;
  bool repeat = false;        // of a change that had run before
  bool together = false;      // a kind that sees all hosts at once
  bool keep_results = false;  // for the kind's own undo
  std::string definition;
  Texts inputs;  // "with.NAME" and "env.NAME" (on several hosts "env.NAME@HOST"), less those that hold secrets
};

struct AttemptResumed {
  Seq attempt = 0;
};

// The intent, on disk before anything is sent.
struct CommandStarted {
  Seq attempt = 0;
  std::string key;
  int round = 0;
  Effect effect = Effect::change;
  remote::Claim claim;
  remote::HostIdentity identity;
  std::string script;  // evidence
  Duration timeout{0};
  std::uint64_t max_output = 0;
  bool sudo = false;
  bool reboot = false;
  bool service = false;
};

// Also the end of a kind's wait, which has no host.
struct CommandEnded {
  Seq attempt = 0;
  std::string host;
  std::string key;
  int round = 0;
  Effect effect = Effect::read;
  remote::Finished::How how = remote::Finished::How::exited;
  int exit_code = 0;
  std::string out;  // evidence; empty for no output
  std::string err;
  bool out_cut = false;
  bool err_cut = false;
  Time ended;
  int foreign_attempt = 0;
  std::string reason;
};

// The attempt stays open, for a later run to attach to.
struct ContactLost {
  Seq attempt = 0;
  std::string host;
  std::string reason;
};

// A person has spoken for these hosts of an attempt. It stays open to collect what the others did, and starts no more.
struct HostsReleased {
  Seq attempt = 0;
  Names hosts;
};

struct HostsEnded {
  Names hosts;
  HostState state = HostState::ok;
  std::string reason;
};

// In an attempt on one host, a subject that is empty or starts with "/" continues that host's name.
struct AttemptEnded {
  Seq attempt = 0;
  bool undo = false;
  std::vector<HostsEnded> outcomes;
  std::vector<steps::Measurement> measurements;
  std::vector<steps::Finding> findings;
  std::vector<Attachment> artifacts;
  Time measured;
  bool will_retry = false;
};

struct Skipped {
  Names hosts;
  std::string item;
  std::string reason;
};

// An `expect` across hosts that these, though they succeeded, do not meet.
struct ExpectationMissed {
  Names hosts;
  std::string item;
  std::string reason;
};

struct Remeasured {
  Names steps;
  std::string reason;
};

// The subjects that share one value and verdict.
struct JudgedValue {
  std::string subjects;
  std::string value;
  Verdict verdict = Verdict::missing;
  std::string note;
};

struct JudgedCriterion {
  std::string id;
  Verdict verdict = Verdict::missing;
  std::string measured;
  std::string required;
  std::vector<JudgedValue> values;
};

struct GateDecision {
  std::string definition;
  std::string digest;
  std::vector<JudgedCriterion> criteria;
  std::vector<Seq> approvals;
  Names approved_by;
};
struct GatePassed : GateDecision {};
struct GateHeld : GateDecision {};
struct GateChecked : GateDecision {};

struct GateReopened {
  std::string reason;
};

// Of a criterion, or of a manual step when the event names one.
struct Attested {
  std::string id;
  std::string layer;
  std::string statement;
  std::string digest;  // of the definition attested to
  Effect effect = Effect::read;
  Decision by;
};

// Of the gate, or of an irreversible step when the event names one.
struct Approved {
  std::string digest;
  Decision by;
};

struct Rejected {
  std::string digest;
  Decision by;
};

struct WaivedValue {
  std::string subject;
  Verdict verdict = Verdict::fail;
  std::string value;
  double shortfall = 0;  // how far a number missed; 0 for other values
};

struct Waived {
  std::string id;
  std::string digest;  // of the criterion's definition
  std::vector<WaivedValue> values;
  Decision by;
};

struct Resolved {
  Names hosts;
  Resolution outcome = Resolution::ok;
  Effect effect = Effect::change;
  Decision by;
};

struct Redone {
  Names hosts;
  Effect effect = Effect::change;
  Decision by;
};

struct Excluded {
  Names hosts;
  Decision by;
};

struct Included {
  Names hosts;
  Decision by;
};

struct Amended {
  std::string digest;  // of all that is on record afterwards
  std::vector<Change> changes;
  Texts renames;
  Names dropped_phases;
  Decision by;
};

struct AbortRequested {
  Decision by;
};

struct RollbackStarted {
  Names phases;
  Decision by;
};

struct RollbackEnded {
  Names phases;
  Names steps;
  Names left;  // in words, what was not undone
};

// Something done outside the runbook's steps, such as cleaning the spools.
struct Noted {
  std::string action;
  std::string text;
};

using Record = std::variant<MigrationOpened, RosterRecorded, PhaseDefined, RunStarted, RunEnded, Refused,
                            AttemptStarted, AttemptResumed, CommandStarted, CommandEnded, ContactLost, AttemptEnded,
                            Skipped, ExpectationMissed, Remeasured, GatePassed, GateHeld, GateChecked, GateReopened,
                            Attested, Approved, Rejected, Waived, Resolved, Redone, Excluded, Included, Amended,
                            AbortRequested, RollbackStarted, RollbackEnded, Noted, HostsReleased>;

// A record, and the phase and step that it is about.
struct Draft {
  std::string phase;
  std::string step;
  Record record;
};

struct Entry : Draft {
  Seq seq = 0;
  Time time;
  std::string actor;  // the operating-system login
  Lane lane = Lane::live;
};

}  // namespace migrate::engine
