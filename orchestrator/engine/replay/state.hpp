#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/value.hpp"
#include "orchestrator/engine/log/events.hpp"
#include "orchestrator/engine/replay/host_state.hpp"
#include "orchestrator/engine/replay/phase_state.hpp"

// What the log amounts to. Nothing here knows the runbook, so no edit and no upgrade can change what a log means.
//
// Staleness is decided by comparing places in the log. A `Seq` field names the event at which something last
// happened, and a result or a decision from before that event may be stale.
namespace migrate::engine {

// What an attempt measured and found. Hosts that gave the same share one.
struct Outcome {
  Texts inputs;
  std::vector<steps::Measurement> measurements;
  std::vector<steps::Finding> findings;
  bool together = false;  // its kind saw all hosts at once
  std::string item_value;
  bool operator==(const Outcome&) const = default;
};

inline constexpr int kNone = -1;

struct HostHistory {
  int claim_number = 0;    // the highest that has been used on the host
  int tries = 0;           // as AttemptStarted::tries
  int outcome = kNone;     // an index into StepRecord::outcomes
  int reason = kNone;      // an index into StepRecord::reasons
  int definition = kNone;  // an index into StepRecord::definitions: the one that produced the result
  Seq started = 0;         // of the latest attempt or decision; a read is stale if a change came after this
  Seq ended = 0;           // a failure is tried again only by a run that began after this
  Seq succeeded = 0;       // the last attempt that did, even if its result counts no more
  Time measured;           // for `max_age`, `min_age` and the delay before a retry
};

// One step on one host, for one item.
struct HostProgress : HostStateMachine, HostHistory {};

// One step and item on a stretch of State::hosts. An item often has one host among thousands.
struct HostRow {
  std::size_t first = 0;
  std::vector<HostProgress> cells;

  auto begin() { return cells.begin(); }
  auto end() { return cells.end(); }
  auto begin() const { return cells.begin(); }
  auto end() const { return cells.end(); }
  auto indexes() const { return std::views::iota(first, first + cells.size()); }
  bool covers(std::size_t index) const { return index >= first && index - first < cells.size(); }
  const HostProgress& operator[](std::size_t index) const;  // an untouched one where it does not cover that
  HostProgress& to_alter(std::size_t index);
};

struct Item {
  std::string key;  // empty only for the one item of a step without `for_each`
  Value value;
  Seq since = 0;  // of a list that is found: when it came with this value

  // It holds the place of a list that is not known yet, or is empty.
  bool is_placeholder() const { return !key.empty() && value.is_null(); }
};

// As ItemsListed gives it.
struct FoundList {
  Seq listed = 0;
  bool outdated = false;  // its step is to be redone, or has been edited
  std::shared_ptr<const std::vector<Item>> items;
};

// An item that does not go on through a step like the others.
struct Setback {
  Seq failed = 0;  // as ItemFailed says, and so do the next two
  std::string reason;
  Names lasting;
  Seq left = 0;
  std::string left_by;  // a person; empty for `leave_behind`
};

// A time for which an item's change was in place. These outlive a rollback, so that downtime adds up.
struct ItemSpan {
  Time began;    // its first change was sent
  Time stopped;  // as the step measured it, in `stopped_at`
  Time done;     // when it first succeeded, if it has one host
  Time voided;   // by a rollback, or by the item's failure
  Time undone;
};

struct PastAttempt {
  Names hosts;
  std::string item;
  std::vector<CommandEnded> commands;
};

// Who ran something, and so cannot approve it independently.
struct Runners {
  std::set<std::string> logins;  // of unsigned runs
  std::set<std::string> people;  // of signed ones
  std::set<std::string> keys;    // with which they signed
};

struct StepRecord {
  std::string phase;
  std::vector<Texts> definitions;  // each that has been on record, the latest last
  Runners run_by;                  // since the last rollback
  std::map<std::string, HostRow> by_item;
  std::map<std::string, Setback> setbacks;             // by item
  std::map<std::string, FoundList> lists;              // that it has given, by metric
  std::map<std::string, std::vector<ItemSpan>> spans;  // by item
  std::vector<Outcome> outcomes;
  Names reasons;
  std::vector<PastAttempt> not_undone;  // the attempts that a kind's undo will be shown

  // Any host's result was altered. Lapses approvals, and makes stale the reads and skips that used its metrics.
  Seq last_result = 0;
  Time last_time;  // of that event; tells it from the same seq in a restored log
  // Its first change was sent. An attestation or a waiver from before that stays valid across retries.
  Seq first_change = 0;
  // Its latest change was sent. Makes stale the reads after it in its own phase.
  Seq last_change = 0;
  // A change ran on a host that it had already changed. Makes stale the reads of later phases, and the attestations
  // and waivers of its own phase and later ones.
  Seq last_repeat = 0;
  // An owner asked to redo the change. Makes stale all of the above, and the approval of an irreversible step.
  Seq last_redo = 0;
  // An edit made its results stale. Lapses the waivers of its metrics.
  Seq last_edit = 0;

  Time began;  // of the first attempt since the last rollback
  Time ended;  // of the latest attempt

  // The longest that one run has spent on it, for forecasts. It outlives a rollback.
  Duration longest_run{0};
  Seq timed_run = 0;  // the run that last started it, and when
  Time timed_from;
};

struct OpenAttempt {
  std::string phase;
  std::string step;
  AttemptStarted start;  // without the hosts that have been released
  Names began_on;        // with them
  Time began;
  std::map<std::string, CommandStarted> running;  // by command_id()
  std::vector<CommandEnded> ended;
  Names changed_before;   // those of its hosts that an earlier attempt had changed
  bool changing = false;  // it has sent a change of its own
  bool voided = false;    // by an edit or a rollback, so its result will not count
  bool out_of_reach = false;

  bool has_released_hosts() const { return start.hosts.size() < began_on.size(); }
};

std::string command_id(const std::string& host, const std::string& key);

// The host whose claim numbers a command on `host` uses. That is `host` itself, unless the kind only borrows it, say
// as a server: then it is the attempt's first host.
const std::string& claimant_for(const OpenAttempt& attempt, const std::string& host);

// An event's payload, with its place and time.
template <typename Act>
struct Dated {
  Seq seq = 0;
  Time time;
  std::string step;
  Act act;
};

struct PhaseHistory {
  PhaseDefinition definition;  // as it is on record
  Seq first_defined = 0;       // an owner added after this must own the phase to amend it or roll it back
  Seq last_rollback = 0;       // part of every digest, so that no approval outlives a rollback
};

struct Rejection {
  Dated<Rejected> given;
  bool stops_changes = false;  // it came during a run, so it holds back every change and not only irreversible ones
};

// A rollback voids all of these.
struct PhaseSignOff {
  Dated<GatePassed> pass;                               // the latest, even when reopened
  std::map<std::string, Dated<Attested>> attestations;  // by criterion or manual step
  std::vector<Dated<Approved>> approvals;
  std::map<std::string, Rejection> rejections;  // by person
  std::vector<Dated<Waived>> waivers;
  Runners run_by;                                // of steps that have left it too
  std::map<std::string, Seq> items_rolled_back;  // they are left behind here, and in every phase after it
};

struct PhaseRecord : PhaseStateMachine, PhaseHistory {
  PhaseSignOff sign_off;
};

struct CurrentRun {
  Seq started = 0;  // 0 when none is open
  RunMode mode = RunMode::run;
  std::string person;
  std::string key;  // of `person`
  bool concurrent = false;
};

struct AbortRequest {
  Seq seq = 0;
  std::string by;
};

// As Repeated begins one. The first round has no entry.
struct Round {
  std::string label;
  Seq began = 0;
  std::string previous_head;
};

struct State {
  Seq seq = 0;  // of the last event
  MigrationOpened migration;
  Time opened;
  Roster roster;
  std::map<std::string, Seq> owner_since;  // by person
  std::map<std::string, PhaseRecord> phases;
  std::map<std::string, StepRecord> steps;
  std::map<Seq, OpenAttempt> attempts;
  std::map<std::string, Seq> excluded;           // by host: since when
  std::map<std::string, Names> excluded_during;  // by host: the phases whose owners decided so
  Seq last_exclusion = 0;                        // or inclusion; lapses every approval
  Seq last_decision = 0;                         // of any person; permission is asked afresh after it
  Texts addresses;                               // as HostsRecorded gives them
  Texts doubted;                                 // as NamesMoved gives them
  std::map<std::string, Seq> last_exclusion_of;  // by host: the same for it alone
  // By phase. One that was killed stays until the next run of its phase, or of any unless they are concurrent.
  std::map<std::string, CurrentRun> runs;
  Seq last_run = 0;                            // that started, in any lane
  std::map<std::string, AbortRequest> aborts;  // the latest for each phase, and under "" for all
  std::vector<Round> rounds;
  std::string last_phase;  // that was run
  Names hosts;
  Names boots;  // the boot id of each of `hosts`, when a command was last sent there
  std::unordered_map<std::string, std::size_t> host_index;  // derived from `hosts`

  // `view` is the lane whose events take effect. It is `ad_hoc` only in the scratch copy that a `check` works on.
  // Throws a BrokenInvariant when the event cannot follow those before it.
  void apply(const Event& event, Lane view = Lane::live);

  // Each gives an empty record for what the log has never mentioned.
  const PhaseRecord& phase(const std::string& id) const;
  const StepRecord& step(const std::string& id) const;
  const CurrentRun& run_of(const std::string& phase) const;
  const HostProgress& progress(const StepRecord& step, const std::string& host, const std::string& item) const;

  // These add what is not there yet.
  std::size_t index_of(const std::string& host);
  HostProgress& progress_to_alter(StepRecord& step, const std::string& host, const std::string& item);
};

// The step's definition in a phase on record; null when it is in none.
const StepDefinition* recorded_step(const State& state, const std::string& id);

// The person on record who made the decision, even under a new name; empty when they are no owner any more.
std::string present_name(const Roster& roster, const Decision& by);

// Whether `test` is true of the step on any host, for any item.
template <typename Test>
bool any_host(const StepRecord& record, Test test) {
  return std::ranges::any_of(record.by_item, [&](const auto& item) { return std::ranges::any_of(item.second, test); });
}

const HostRow& row_of(const StepRecord& step, const std::string& item);  // an empty one when there is none

// The latest request that covers the phase; an empty one when there is none.
AbortRequest last_abort(const State& state, const std::string& phase);

inline bool has_result(const HostProgress& progress) {
  return progress.changed() || progress.state() != HostState::pending;
}

const Outcome& outcome_of(const StepRecord& step, const HostProgress& progress);
const std::string& reason_of(const StepRecord& step, const HostProgress& progress);

}  // namespace migrate::engine
