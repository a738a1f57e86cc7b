#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/workspace.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/readiness/status.hpp"

namespace migrate::app {

// All that an approver is shown. A gate that has passed is shown as it was recorded, whatever has aged since.
struct GateReview {
  engine::PhaseStatus status;
  engine::GateDecision decision;
  std::optional<Time> passed_at;
  std::vector<engine::ApprovalResult> approvals;        // empty once it has passed
  const engine::StepPlan* irreversible_step = nullptr;  // when one is next
  std::string step_digest;                              // to approve that step
};

GateReview review_gate(const Workspace& workspace, const engine::PhasePlan& phase);

}  // namespace migrate::app
