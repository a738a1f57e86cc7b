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
  // For a placeholder, `Go` means that a run would record the list.
  Clearance clear(const std::string& host, const Item& item, Time now);

 private:
  Clearance clear_placeholder();

  Situation situation_;
  const StepPlan& step_;
  References& references_;
  bool rehearsal_;
  bool left_out_;  // of a rehearsal
  std::optional<Obstacle> awaited_decision_;
  std::optional<Seq> asked_at_;  // the last decision when that was found
};

// The first irreversible step of the step's group that lacks its approval; null when there is none. A group asks
// before any item begins, since its items do not wait for each other.
const StepPlan* unapproved_peer(const Situation& situation, const StepPlan& step);

// Whether the window is open, and no person's decision is awaited, for a change of this step.
bool may_change(const Situation& situation, const StepPlan& step);

std::optional<Obstacle> outside_window(const PhasePlan& phase, Time now);
bool left_out_of_rehearsal(const Situation& situation, const StepPlan& step);
Names not_rehearsed(const State& state, const PhasePlan& phase);  // the steps left out that a live run would take

// By the present name of each person who has rejected the phase, and is still an owner.
std::map<std::string, const Rejection*> standing_rejections(const State& state, const PhasePlan& phase);
std::vector<Obstacle> rejections(const State& state, const PhasePlan& phase);  // as they hold its gate
std::optional<Obstacle> rejection_that_stops(const State& state, const StepPlan& step);

// Stand-ins for the secrets' values, for asking what would start without starting it.
Secrets placeholder_secrets(const Runbook& runbook);

}  // namespace migrate::engine
