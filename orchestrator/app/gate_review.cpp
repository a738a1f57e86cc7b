#include "orchestrator/app/gate_review.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"

namespace migrate::app {

using namespace engine;

GateReview review_gate(const Workspace& workspace, const PhasePlan& phase) {
  const Situation situation = workspace.situation();
  Review edits = review_edits(situation);
  edits.leave_out(workspace.locks().busy_phases());
  GateReview review{status_of(situation, phase, edits, has(workspace.phases_in_use(), phase.id()))};
  if (const PhaseRecord& record = situation.state.phase(phase.id()); record.passed()) {
    review.decision = record.sign_off.pass.act;
    review.passed_at = record.sign_off.pass.time;
    return review;
  }
  GateResult gate = judge_gate(situation, phase);
  review.decision = summarize(gate);
  review.approvals = std::move(gate.approvals);
  const StepPlan* next = first_incomplete(situation, phase);
  if (const StepPlan* unapproved = next == nullptr ? nullptr : unapproved_peer(situation, *next)) next = unapproved;
  if (next != nullptr && next->step.irreversible) {
    review.irreversible_step = next;
    review.step_digest = step_digest(situation, *next);
  }
  return review;
}

}  // namespace migrate::app
