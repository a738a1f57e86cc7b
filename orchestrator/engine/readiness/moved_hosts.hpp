#pragma once

#include <set>

#include "orchestrator/engine/plan/step_view.hpp"

// Rule 10, for machines: which name each has now, and which names lead to another.
namespace migrate::engine {

// Where each host was last reached, by the record. Hosts that have left are there too.
Texts known_addresses(const State& state);

bool are_addresses_unchanged(const Situation& situation);  // a quick look, which spares the full one

struct HostMoves {
  Texts renamed;
  Texts set_aside;  // as in NamesMoved
  Texts doubted;
  std::set<std::string> readdressed;  // hosts whose address differs in any way
  std::vector<Change> changes;        // those that need an amendment
};

// `renamed` and `same_machines` are what the owner says; the rest is told from the addresses.
HostMoves find_host_moves(const Situation& situation, const Texts& known, const Texts& renamed,
                          const Names& same_machines);

// What must go on record so that known_addresses() still has every host, once the edits are on record.
Texts addresses_to_record(const Situation& situation, const Texts& known_before, const HostMoves& moves);

// The host that has left the inventory, if it had this boot id and this step has changed it. Its address told nothing.
std::optional<std::string> former_name_by_boot(const Situation& situation, const std::string& step,
                                               const std::string& item, const std::string& host,
                                               const std::string& boot);

}  // namespace migrate::engine
