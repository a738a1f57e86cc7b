#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/readiness/phase_edits.hpp"

// Rule 6: how the files differ from what is on record, and which differences need an owner's `amend`.
namespace migrate::engine {

struct Review {
  Roster roster;
  std::vector<Change> roster_changes;  // those that need an amendment
  Names disputed_layers;               // whose owners those changes touch
  std::vector<PhaseEdits> phases;      // begun, and edited since
  Moves moves;
  Names frozen;  // edited too, but the edits do not reach them

  bool needs_amend() const;
  std::vector<Change> changes() const;
  // Their runs keep the files as they read them, so their edits wait, and hold up nobody else.
  void leave_out(const Names& busy_phases);
  // As it will be once the moves are on record.
  Situation after_moves(const Situation& situation) const {
    return {situation.plan, moves.any() ? *moves.state_after : situation.state, situation.now};
  }
};

Review review_edits(const Situation& situation, const Identities& identities = {});

// The refusal of steps that would make a change again under a new id.
Obstacle looks_renamed(const std::vector<Lookalike>& lookalikes);

// What blocks everything until it has been amended; empty when nothing does.
std::vector<Obstacle> amendment_needed(const Review& review);

// Puts the reviewed files on record, and reopens the gates that they bear on.
void record_edits(const Plan& plan, Recorder& recorder, const Review& review);
Names gates_reopened_by(const Situation& situation, const Review& review);

// Of the hosts that the record speaks of and no definition gives an address for.
void record_addresses(const Plan& plan, Recorder& recorder, const Moves& moves = {});

// Begins the phase, if it has not begun: from now on its edits are reviewed.
void begin_phase(const Plan& plan, Recorder& recorder, const PhasePlan& phase);

// Reopens a gate that has passed.
void reopen(Recorder& recorder, const PhasePlan& phase, const std::string& reason);
void reopen_gates_that_use(Recorder& recorder, const StepPlan& step, const std::string& reason);
// The same for a step that a run is about to repeat. An `auto` phase that catches up leaves alone what has gone ahead.
void reopen_for_repeat(const Plan& plan, Recorder& recorder, const StepPlan& step, const std::string& reason);

std::string describe(const Change& change);
Names describe(const std::vector<Change>& changes);

}  // namespace migrate::engine
