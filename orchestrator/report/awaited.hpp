#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/readiness/status.hpp"

namespace migrate::report {

// A person's word that can be given now, and that some gate needs.
struct Awaited {
  enum class Act { attest, approve };
  Act act = Act::attest;
  const engine::PhasePlan* phase = nullptr;
  std::string id;  // a criterion or a step; empty for the gate
  std::string layer;
  Names people;  // whose word would count
  std::string what;
  bool holds_up = true;  // false for an attestation that may be given ahead of the work
};

// In the plan's order. `statuses` has one for each phase.
std::vector<Awaited> awaited_decisions(const engine::Situation& situation,
                                       const std::vector<engine::PhaseStatus>& statuses);

}  // namespace migrate::report
