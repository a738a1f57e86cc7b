#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

void print_approvals(const std::vector<ApprovalResult>& approvals) {
  for (const ApprovalResult& approval : approvals) {
    Names people;
    for (const auto& given : approval.given) people.push_back(describe_signer(given.act.by));
    print_wrapped(fmt::format("{}approval by {}: {} of {}{}{}", approval.rule->independent ? "independent " : "",
                              approval.rule->by, approval.given.size(), approval.rule->count,
                              people.empty() ? "" : ", ", join(people, ", ")),
                  2);
  }
}

void print_gate(const PhasePlan& phase, const GateReview& review) {
  const GateDecision& decision = review.decision;
  print(title_of(phase.phase) + "  ", Style::strong);
  print_line(name_of(review.status.state) + (review.passed_at ? " at " + format_time(*review.passed_at) : ""),
             report::cell_of(review.status.state).style);
  print_criteria(decision.criteria, true);
  print_approvals(review.approvals);
  if (review.passed_at && !decision.approved_by.empty()) {
    print_wrapped("approved by " + join(decision.approved_by, ", "), 2);
  }
  print_line("  digest " + decision.digest);
  if (review.irreversible_step != nullptr) {
    print_line(fmt::format("  digest of step {}: {}", review.irreversible_step->id(), review.step_digest));
  }
}

Exit gate(const Invocation& invocation) {
  const Workspace workspace = open_workspace(invocation, Access::read);
  const PhasePlan& phase = workspace.phase(invocation.text("phase"));
  const GateReview review = review_gate(workspace, phase);
  if (!invocation.json) print_gate(phase, review);
  std::vector<Obstacle> obstacles = review.status.obstacles;
  const auto is_this_command = [&](const Advice& advice) {
    return advice.action == Advice::Action::gate && advice.phase == phase.id();
  };
  for (Obstacle& obstacle : obstacles) std::erase_if(obstacle.next, is_this_command);
  return describe_only(invocation, gate_json(phase, review), obstacles);
}

}  // namespace

Command gate_command() {
  return {"gate",
          "Show each criterion, measured beside required, and the digest to approve",
          {phase_argument()},
          {"migrate gate phase2"},
          gate};
}

}  // namespace migrate::cli
