#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/gate/references.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/edits.hpp"

// What stands between a phase and its gate. `run`, `status` and `gate` all ask here, so they cannot disagree.
namespace migrate::engine {

// The owners and the gate that the files do not give the phase.
std::vector<Obstacle> gaps_in(const Plan& plan, const PhasePlan& phase);

// What keeps the phase from starting at all, before any host is contacted.
std::vector<Obstacle> blockers(const Situation& situation, const PhasePlan& phase, const Review& review);

std::optional<Obstacle> outside_window(const PhasePlan& phase, Time now);
bool left_out_of_rehearsal(const Situation& situation, const StepPlan& step);

struct Go {};
struct Skip {
  std::string reason;
};
using Clearance = std::variant<Go, Skip, Obstacle>;

// Decides whether a step may start on a host.
class StartCheck {
 public:
  StartCheck(const Situation& situation, const StepPlan& step, Inputs& inputs);
  Clearance clear(const std::string& host, const Item& item, Time now);

 private:
  const StepPlan& step_;
  Inputs& inputs_;
  bool rehearsal_;
  bool left_out_;                 // of a rehearsal
  std::optional<Obstacle> hold_;  // for a person
};

// Whether the window is open, and no person's word is awaited, for a change of this step.
bool may_change(const Situation& situation, const StepPlan& step);

// Why the step has not ended well; empty when it has, or when it only has yet to run.
std::vector<Obstacle> step_obstacles(const Situation& situation, const StepPlan& step);
std::vector<Obstacle> criterion_obstacles(const Situation& situation, const PhasePlan& phase, const GateResult& gate);
std::vector<Obstacle> approval_obstacles(const Situation& situation, const PhasePlan& phase, const GateResult& gate);

enum class PhaseState { pending, blocked, running, interrupted, failed, waiting, passed, rolled_back };

constexpr auto words_for(PhaseState) {
  return words("pending", "blocked", "running", "interrupted", "failed", "waiting", "passed", "rolled_back");
}

struct Standing {
  PhaseState state = PhaseState::pending;
  std::vector<Obstacle> obstacles;  // one with no message only says what to run next
};

// `run_alive` is whether some process holds the run lock.
Standing standing_of(const Situation& situation, const PhasePlan& phase, const Review& review, bool run_alive);

// Stand-ins for the secrets' values, for asking what would start without starting it.
Secrets placeholder_secrets(const Runbook& runbook);

}  // namespace migrate::engine
