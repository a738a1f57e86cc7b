#pragma once

#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"
#include "orchestrator/report/table.hpp"

// Who owns each layer, and where nobody does.
namespace migrate::report {

struct Responsibility {
  Layer layer;        // without a name for phases that name no owner
  Names phases;       // that depend on it
  Names attested;     // "PHASE ID" of the attestations and manual steps that it has given
  Names outstanding;  // and of those that it still owes
  Names gaps;

  bool unowned() const { return layer.people.empty(); }
};

// Those without an owner first, then those with other gaps; otherwise in the runbook's order.
std::vector<Responsibility> worksheet(const engine::Situation& situation);

Table full_table(const std::vector<Responsibility>& worksheet);
Table brief_table(const std::vector<Responsibility>& worksheet);   // narrow enough for a page
Table duties_table(const std::vector<Responsibility>& worksheet);  // what the brief one leaves out
Value to_value(const std::vector<Responsibility>& worksheet);

}  // namespace migrate::report
