#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "orchestrator/engine/log/events.hpp"

// What the log amounts to. Nothing here knows the runbook, so no edit and no upgrade can change what a log means.
namespace migrate::engine {

// What an attempt left behind. Hosts that left the same share one.
struct Outcome {
  Texts inputs;
  std::vector<steps::Measurement> measurements;
  std::vector<steps::Finding> findings;
  bool together = false;
  bool operator==(const Outcome&) const = default;
};

// A step on one host, for one item.
struct Unit {
  HostState state = HostState::pending;
  HostState undo = HostState::pending;  // how the last undo went, while `changed` holds
  bool changed = false;                 // a change may have run, and has not been undone
  bool voided = false;                  // by a rollback
  bool resolved = false;                // by a person
  bool will_retry = false;
  bool open = false;  // the attempt `started` has not ended
  int number = 0;     // the highest claim number used
  int tries = 0;
  int outcome = -1;  // in StepRecord::outcomes
  int reason = -1;   // in StepRecord::reasons
  Seq started = 0;
  Seq ended = 0;
  Time measured;
};

struct PastAttempt {
  Names hosts;
  std::string item;
  std::vector<CommandEnded> commands;
};

struct StepRecord {
  std::string phase;
  std::map<std::string, std::vector<Unit>> units;  // by item, then by State::host_index
  std::vector<Outcome> outcomes;
  Names reasons;
  std::vector<PastAttempt> kept;  // for a kind's undo, since the last one
  Seq last_result = 0;            // anything that altered a unit
  Time last_time;
  Seq first_change = 0;
  Seq last_change = 0;
  Seq last_repeat = 0;
  Seq last_redo = 0;
  Time began;  // of the first attempt since the step was last void
  Time ended;  // of the latest

  // The longest that one run has spent on it, which outlives a rollback.
  Duration longest_run{0};
  Seq timed_run = 0;
  Time timed_from;
};

struct OpenAttempt {
  std::string phase;
  std::string step;
  AttemptStarted start;  // less the hosts that have been released
  Names began_on;        // with them
  Time began;
  std::map<std::string, CommandStarted> running;  // by command_id()
  std::vector<CommandEnded> ended;
  Names changed_before;     // its hosts that an earlier attempt had changed
  bool changing = false;    // a change of its own has been sent
  bool superseded = false;  // by an edit or a rollback: its result counts for nothing
  bool out_of_reach = false;

  bool has_released_hosts() const { return start.hosts.size() < began_on.size(); }
};

std::string command_id(const std::string& host, const std::string& key);
// The attempt's own host that answers for a command on `host`, which it may only have borrowed.
const std::string& claimant_for(const OpenAttempt& attempt, const std::string& host);

template <typename Act>
struct Dated {
  Seq seq = 0;
  Time time;
  std::string step;
  Act act;
};

struct PhaseRecord {
  bool begun = false;
  PhaseDefinition definition;
  Seq first_defined = 0;
  bool passed = false;
  Dated<GatePassed> pass;  // the latest, even when reopened
  bool rolling_back = false;
  bool rolled_back = false;
  bool interrupted = false;
  Seq last_void = 0;
  std::map<std::string, Dated<Attested>> attestations;  // by criterion or manual step
  std::vector<Dated<Approved>> approvals;
  std::map<std::string, Dated<Rejected>> rejections;  // by person
  std::vector<Dated<Waived>> waivers;
  std::set<std::string> run_by_logins;  // unsigned
  std::set<std::string> run_by_people;
};

struct CurrentRun {
  Seq started = 0;  // 0 when none is open
  RunMode mode = RunMode::run;
  std::string phase;
  std::string person;
  std::string aborted_by;
};

struct State {
  Seq seq = 0;
  MigrationOpened migration;
  Time opened;
  Roster roster;
  std::map<std::string, Seq> owner_since;  // by person
  std::map<std::string, PhaseRecord> phases;
  std::map<std::string, StepRecord> steps;
  std::map<Seq, OpenAttempt> attempts;
  std::map<std::string, Seq> excluded;           // since when
  std::map<std::string, Names> excluded_during;  // by host: the phases whose owners decided so
  Seq last_exclusion = 0;
  CurrentRun run;
  std::string last_phase;
  Names hosts;
  std::unordered_map<std::string, std::size_t> host_index;  // derived from `hosts`

  // Entries of the aside lane pass by without effect, unless `aside` says that this is that run's scratch copy.
  void apply(const Entry& entry, bool aside = false);

  // Those never touched are empty.
  const PhaseRecord& phase(const std::string& id) const;
  const StepRecord& step(const std::string& id) const;
  const Unit& unit(const StepRecord& step, const std::string& host, const std::string& item) const;
};

template <typename Test>
bool any_unit(const StepRecord& record, Test test) {
  return std::ranges::any_of(record.units, [&](const auto& item) { return std::ranges::any_of(item.second, test); });
}

const Outcome& outcome_of(const StepRecord& step, const Unit& unit);
const std::string& reason_of(const StepRecord& step, const Unit& unit);

}  // namespace migrate::engine
