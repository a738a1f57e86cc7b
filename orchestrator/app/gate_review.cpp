#include "orchestrator/app/gate_review.hpp"

namespace migrate::app {

using namespace engine;

GateReview review_gate(const Workspace& workspace, const PhasePlan& phase) {
  const Situation situation = workspace.situation();
  GateReview review{status_of(situation, phase, review_edits(situation), workspace.run_alive())};
  if (const PhaseRecord& record = situation.state.phase(phase.id()); record.passed()) {
    review.decision = record.sign_off.pass.act;
    review.passed_at = record.sign_off.pass.time;
    return review;
  }
  GateResult gate = judge_gate(situation, phase);
  review.decision = summarize(gate);
  review.approvals = std::move(gate.approvals);
  if (const StepPlan* next = first_incomplete(situation, phase); next != nullptr && next->step.irreversible) {
    review.irreversible_step = next;
    review.step_digest = step_digest(situation, *next);
  }
  return review;
}

}  // namespace migrate::app
