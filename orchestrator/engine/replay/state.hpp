#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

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
  Time measured;           // for `max_age`, `min_age` and the delay before a retry
};

// One step on one host, for one item.
struct HostProgress : HostStateMachine, HostHistory {};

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
  std::vector<Texts> definitions;                            // each that has been on record, the latest last
  Runners run_by;                                            // since the last rollback
  std::map<std::string, std::vector<HostProgress>> by_item;  // then by State::host_index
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
  Runners run_by;  // of steps that have left it too
};

struct PhaseRecord : PhaseStateMachine, PhaseHistory {
  PhaseSignOff sign_off;
};

struct CurrentRun {
  Seq started = 0;  // 0 when none is open
  RunMode mode = RunMode::run;
  std::string phase;
  std::string person;
  std::string aborted_by;
  std::string key;  // of `person`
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
  CurrentRun run;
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

inline bool has_result(const HostProgress& progress) {
  return progress.changed() || progress.state() != HostState::pending;
}

const Outcome& outcome_of(const StepRecord& step, const HostProgress& progress);
const std::string& reason_of(const StepRecord& step, const HostProgress& progress);

}  // namespace migrate::engine
