#pragma once

#include <memory>

#include "orchestrator/engine/readiness/moved_hosts.hpp"
#include "orchestrator/engine/readiness/moved_items.hpp"
#include "orchestrator/engine/readiness/moved_steps.hpp"
#include "orchestrator/engine/replay/recorder.hpp"

// Rule 10: which phase, step, item and machine on record each name in the files stands for. This is settled before
// definitions are compared, so that like is compared with like.
namespace migrate::engine {

// What an owner says where the files cannot tell.
struct Identities {
  Texts renames;        // of phases, steps, items and hosts alike
  Names same_machines;  // hosts whose new address or name leads to the machine on record
};

struct Moves {
  Texts renamed_steps;  // these two go into the amendment
  Names dropped_phases;
  NamesMoved names;
  HostMoves hosts;
  Texts known_addresses;
  std::map<std::string, ItemEdits> items;  // by step
  std::vector<Lookalike> lookalikes;
  std::vector<Change> changes;                            // that need an amendment
  std::map<std::string, std::vector<Change>> changes_in;  // by phase
  std::shared_ptr<const State> state_after;               // null when nothing moves

  bool any() const { return state_after != nullptr; }
};

// Throws a Failure for a rename that cannot be.
Moves find_moves(const Situation& situation, const Identities& identities);

// Follows the amendment, if there is one, and comes before the new definitions.
void record_moves(Recorder& recorder, const NamesMoved& names);

}  // namespace migrate::engine
