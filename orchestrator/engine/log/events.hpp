#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/lists.hpp"
#include "orchestrator/engine/log/obstacles.hpp"
#include "orchestrator/remote/protocol.hpp"
#include "runbooks/model/effect.hpp"
#include "steps/framework/measurement.hpp"

// The events of the audit log. They are a stored format: `kType` is an event's name there, and stored_fields.hpp gives
// the names of its fields. docs/glossary.md explains the terms.
namespace migrate::engine {

using Seq = std::int64_t;  // an event's place in the log, from 1; 0 means "never"

using Texts = std::map<std::string, std::string>;

enum class HostState { pending, running, ok, failed, unreachable, unknown, skipped, excluded, undone };
enum class Verdict { pass, warn, fail, missing, stale, waived, not_applicable };
enum class RunMode { run, check, rollback, abort, exec };
enum class Resolution { ok, failed, retry };

// What `check` and `exec` do is recorded in the ad hoc lane, and counts toward no gate.
enum class Lane { live, ad_hoc };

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
  static constexpr std::string_view kType = "migration.opened";
  std::string name;
  std::string id;
  bool rehearsal = false;
};

struct RosterRecorded {
  static constexpr std::string_view kType = "owners.recorded";
  Roster roster;
};

// Where the hosts were last reached that no definition on record gives an address for: those that a kind only borrows,
// and those that have left.
struct HostsRecorded {
  static constexpr std::string_view kType = "hosts.recorded";
  Texts addresses;
};

// A step's results on these hosts, and for these items.
struct StepPart {
  std::string step;
  Names hosts;
  Names items;
};

struct PhaseDefined {
  static constexpr std::string_view kType = "phase.defined";
  std::string digest;
  PhaseDefinition definition;
  std::vector<Change> changes;
  Names reset;                        // steps whose results no longer count, apart from changes that were made
  std::vector<StepPart> reset_parts;  // the same, for some hosts or items
  Names discarded;                    // steps none of whose results count
};

struct ItemMove {
  std::string step;
  std::string from;
  std::string to;
};

struct Heir {
  std::string from;
  std::string to;
  Names steps;  // that it takes over
};

// Rule 10: names have passed from one thing to another, and what is on record goes with the thing. Each map is from
// old name to new. Its entries move at once, so two names can be swapped.
struct NamesMoved {
  static constexpr std::string_view kType = "names.moved";
  Texts phases;                  // to "" for one whose steps have joined others
  std::vector<Heir> rejections;  // phases that take over steps of a rejected one, and so the rejection
  Texts steps;
  std::vector<ItemMove> items;
  Texts hosts;
  Texts set_aside;  // hosts that lead to another machine now; the old one's changes, if any, go to the new name
  Texts doubted;    // hosts that may be the machine on record under the other name
};

struct RunStarted {
  static constexpr std::string_view kType = "run.started";
  RunMode mode = RunMode::run;
  bool retry_failed = false;
  Decision by;              // names a person only when they signed for it
  bool concurrent = false;  // other runs may be under way
};

struct RunEnded {
  static constexpr std::string_view kType = "run.ended";
  RunMode mode = RunMode::run;
  int exit = 0;
  Names reasons;
};

struct Refused {
  static constexpr std::string_view kType = "refused";
  std::string action;
  Names reasons;
};

// One try at a step: on one host, or on all its hosts together. Its id is this event's seq.
struct AttemptStarted {
  static constexpr std::string_view kType = "attempt.started";
  Names hosts;
  std::string item;
  int number = 1;  // the claim number that it uses on its hosts
  int tries = 1;   // counts automatic retries; back to 1 when a person asks again
  Effect effect = Effect::change;
  bool undo = false;
  bool repeat = false;        // the change had already run on one of its hosts
  bool together = false;      // its kind sees all hosts at once
  bool keep_results = false;  // the kind's own undo will need its commands' results
  std::string definition;     // the step's digest
  Texts inputs;  // "with.NAME" and "env.NAME" (on several hosts "env.NAME@HOST"), less those that hold secrets
  std::string item_value;  // as JSON, where the item is more than its key
};

struct AttemptResumed {
  static constexpr std::string_view kType = "attempt.resumed";
  Seq attempt = 0;
};

// The intent, on disk before anything is sent.
struct CommandStarted {
  static constexpr std::string_view kType = "command.started";
  Seq attempt = 0;
  std::string key;
  int round = 0;
  Effect effect = Effect::change;
  remote::Claim claim;
  remote::HostIdentity identity;
  std::string script;  // the hash of its text, which is kept as evidence
  Duration timeout{0};
  std::uint64_t max_output = 0;
  bool sudo = false;
  bool reboot = false;
  bool service = false;
};

// Also the end of a kind's wait, which has no host.
struct CommandEnded {
  static constexpr std::string_view kType = "command.ended";
  Seq attempt = 0;
  std::string host;
  std::string key;
  int round = 0;
  Effect effect = Effect::read;
  remote::Finished::How how = remote::Finished::How::exited;
  int exit_code = 0;
  std::string out;  // the hash of the output, which is kept as evidence; empty for no output
  std::string err;
  bool out_cut = false;
  bool err_cut = false;
  Time ended;
  int foreign_attempt = 0;
  std::string reason;
};

// The attempt stays open, for a later run to attach to.
struct ContactLost {
  static constexpr std::string_view kType = "contact.lost";
  Seq attempt = 0;
  std::string host;
  std::string reason;
};

// A person has resolved some hosts of a shared attempt. It stays open to collect the others' results, and starts
// nothing.
struct HostsReleased {
  static constexpr std::string_view kType = "attempt.released";
  Seq attempt = 0;
  Names hosts;
};

struct HostsEnded {
  Names hosts;
  HostState state = HostState::ok;
  std::string reason;
};

// In an attempt on one host, subjects leave out the host's name: "" is the host, and "/mlx5_0" is "gpu01/mlx5_0".
struct AttemptEnded {
  static constexpr std::string_view kType = "attempt.ended";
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
  static constexpr std::string_view kType = "step.skipped";
  Names hosts;
  std::string item;
  std::string reason;
};

// These hosts succeeded, but fail an `expect` that compares hosts with each other.
struct ExpectationMissed {
  static constexpr std::string_view kType = "expect.missed";
  Names hosts;
  std::string item;
  std::string reason;
};

struct Remeasured {
  static constexpr std::string_view kType = "steps.remeasured";
  Names steps;
  std::string reason;
  Names hosts;  // empty for all
};

struct ListedItem {
  std::string key;
  std::string value;  // as JSON
};

// The list that this step gave, as every `for_each` that names it takes it from now on.
struct ItemsListed {
  static constexpr std::string_view kType = "items.listed";
  std::string metric;
  std::vector<ListedItem> items;
};

// Under `on_failure: undo`: the item's results in the group's steps are void, and its changes are to be undone.
// This event and the next four name the group where others name a step.
struct ItemFailed {
  static constexpr std::string_view kType = "item.failed";
  Names steps;
  std::string item;
  std::string reason;
  Names lasting;  // the steps whose finished change has no undo
};

// By the group's `leave_behind`.
struct ItemLeft {
  static constexpr std::string_view kType = "item.left";
  Names steps;
  std::string item;
};

// A failed item starts afresh.
struct ItemRetried {
  static constexpr std::string_view kType = "item.retried";
  Names steps;
  std::string item;
};

// An owner decides that the steps go on without the item.
struct LeftBehind {
  static constexpr std::string_view kType = "left";
  Names steps;
  std::string item;
  Decision by;
};

// An owner has the item go through the steps afresh, whether it was done, failed, left behind or rolled back.
struct Restarted {
  static constexpr std::string_view kType = "restarted";
  Names steps;
  std::string item;
  Decision by;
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
struct GatePassed : GateDecision {
  static constexpr std::string_view kType = "gate.passed";
};

struct GateHeld : GateDecision {
  static constexpr std::string_view kType = "gate.held";
};

struct GateChecked : GateDecision {
  static constexpr std::string_view kType = "gate.checked";
};

// Stands for all the attempts of a `check`, which are not stored one by one.
struct CheckOutput {
  static constexpr std::string_view kType = "check.output";
  std::string evidence;  // the hash of one document, which two checks share if their commands ended alike
};

struct GateReopened {
  static constexpr std::string_view kType = "gate.reopened";
  std::string reason;
};

// An owner attests a criterion, or finishes a manual step when the event names a step.
struct Attested {
  static constexpr std::string_view kType = "attested";
  std::string id;
  std::string layer;
  std::string statement;
  std::string digest;  // of the definition attested to
  Effect effect = Effect::read;
  Decision by;
  Texts steps;  // of a phase that has not begun, with their actions' digests. By these it is known under another id
};

// An owner approves the gate, or an irreversible step when the event names a step.
struct Approved {
  static constexpr std::string_view kType = "approved";
  std::string digest;
  Decision by;
};

struct Rejected {
  static constexpr std::string_view kType = "rejected";
  std::string digest;
  Decision by;
  Texts steps;  // as in Attested
};

struct WaivedValue {
  std::string subject;
  Verdict verdict = Verdict::fail;
  std::string value;
  double shortfall = 0;  // how far a number missed; 0 for other values
  std::string unit;      // of the value and its shortfall, where the value's text names none
};

struct Waived {
  static constexpr std::string_view kType = "waived";
  std::string id;
  std::string digest;  // of the criterion's definition
  std::vector<WaivedValue> values;
  Decision by;
};

struct Resolved {
  static constexpr std::string_view kType = "resolved";
  Names hosts;
  Resolution outcome = Resolution::ok;
  Effect effect = Effect::change;
  Decision by;
  std::string item;  // empty for all
};

struct Redone {
  static constexpr std::string_view kType = "redone";
  Names hosts;
  Effect effect = Effect::change;
  Decision by;
  std::string item;  // empty for all
};

struct Excluded {
  static constexpr std::string_view kType = "excluded";
  Names hosts;
  Decision by;
};

struct Included {
  static constexpr std::string_view kType = "included";
  Names hosts;
  Decision by;
};

struct Amended {
  static constexpr std::string_view kType = "amended";
  std::string digest;  // of all that is on record afterwards
  std::vector<Change> changes;
  Texts renames;
  Names dropped_phases;
  Decision by;
};

struct AbortRequested {
  static constexpr std::string_view kType = "abort.requested";
  Decision by;
  bool one_phase = false;  // only the event's
};

struct RollbackStarted {
  static constexpr std::string_view kType = "rollback.started";
  Names phases;
  Decision by;
  std::string item;  // if only that is undone, and the phases stay as they are
};

struct RollbackEnded {
  static constexpr std::string_view kType = "rollback.ended";
  Names phases;
  Names steps;
  Names left;  // in words, what was not undone
  std::string item;
};

// The runbook begins anew. Owners and exclusions stay.
struct Repeated {
  static constexpr std::string_view kType = "repeated";
  std::string label;
  std::string previous_head;  // the hash that names the round before
  Decision by;
};

// Something done outside the runbook's steps, such as cleaning the spools.
struct Noted {
  static constexpr std::string_view kType = "noted";
  std::string action;
  std::string text;
};

using PayloadVariant =
    std::variant<MigrationOpened, RosterRecorded, PhaseDefined, RunStarted, RunEnded, Refused, AttemptStarted,
                 AttemptResumed, CommandStarted, CommandEnded, ContactLost, AttemptEnded, Skipped, ExpectationMissed,
                 Remeasured, GatePassed, GateHeld, GateChecked, GateReopened, Attested, Approved, Rejected, Waived,
                 Resolved, Redone, Excluded, Included, Amended, AbortRequested, RollbackStarted, RollbackEnded, Noted,
                 HostsReleased, HostsRecorded, NamesMoved, CheckOutput, ItemsListed, ItemFailed, ItemLeft, ItemRetried,
                 LeftBehind, Restarted, Repeated>;

template <typename T>
concept EventType = requires { T::kType; };

// What an event says. Its constructors and destructor are in events.cpp: compiling them for so many alternatives
// would cost every source file seconds.
struct Payload : PayloadVariant {
  template <EventType Alternative>
  Payload(Alternative alternative);
  Payload();
  Payload(const Payload&);
  Payload(Payload&&) noexcept;
  Payload& operator=(const Payload&);
  Payload& operator=(Payload&&) noexcept;
  ~Payload();
};

// An event before it has a place in the log. `phase` and `step` are empty when it concerns none.
struct EventDraft {
  std::string phase;
  std::string step;
  Payload payload;
};

struct Event : EventDraft {
  Seq seq = 0;
  Time time;
  std::string actor;  // the operating-system login
  Lane lane = Lane::live;
};

std::string_view type_of(const Payload& payload);

// The person's decision in an event; null for the engine's own events.
const Decision* decision_in(const Payload& payload);
Decision* decision_in(Payload& payload);

}  // namespace migrate::engine
