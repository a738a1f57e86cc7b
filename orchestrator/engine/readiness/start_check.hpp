#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "orchestrator/engine/gate/references.hpp"

// Whether one step may start on one host, now.
namespace migrate::engine {

struct Go {};
struct Skip {
  std::string reason;
};
using Clearance = std::variant<Go, Skip, Obstacle>;

class StartCheck {
 public:
  StartCheck(const Situation& situation, const StepPlan& step, References& references);
  Clearance clear(const std::string& host, const Item& item, Time now);

 private:
  const StepPlan& step_;
  References& references_;
  bool rehearsal_;
  bool left_out_;  // of a rehearsal
  std::optional<Obstacle> awaited_decision_;
};

// Whether the window is open, and no person's decision is awaited, for a change of this step.
bool may_change(const Situation& situation, const StepPlan& step);

std::optional<Obstacle> outside_window(const PhasePlan& phase, Time now);
bool left_out_of_rehearsal(const Situation& situation, const StepPlan& step);

// One for each person who has rejected the phase. `step` is what they are advised to approve; empty for the gate.
std::vector<Obstacle> rejections(const State& state, const PhasePlan& phase, const std::string& step);

// Stand-ins for the secrets' values, for asking what would start without starting it.
Secrets placeholder_secrets(const Runbook& runbook);

}  // namespace migrate::engine
