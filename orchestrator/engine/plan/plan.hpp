#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/log/events.hpp"
#include "steps/binding/migration.hpp"
#include "steps/framework/kind.hpp"

namespace migrate::engine {

struct PhasePlan;

struct Selection {
  Names hosts;  // before exclusions
  std::string folded;
};

struct Item {
  std::string key;  // empty only for the one item of a step without `for_each`
  Value value;
};

struct StepPlan {
  const Step& step;
  const PhasePlan& phase;
  const steps::Kind* kind = nullptr;  // of `uses`
  const Selection* selection = nullptr;
  std::vector<Item> items;
  StepDefinition definition;
  std::string digest;  // of the definition, shortened
  Names sources;       // the earlier steps whose metrics it uses
  Names secrets;
  std::vector<Names> item_paths;  // what it looks up in its item
  bool stdout_is_used = false;

  const std::string& id() const { return step.id; }
  bool reads() const { return step.effect == Effect::read; }
  bool together() const { return kind != nullptr && kind->scope == steps::Scope::all_hosts; }
  bool soaks() const { return kind != nullptr && kind->soak_time != nullptr; }
  bool can_undo() const { return step.undo || (kind != nullptr && kind->undo != nullptr); }
  const ManualAction* manual() const { return std::get_if<ManualAction>(&step.action); }
};

struct PhasePlan {
  const Phase& phase;
  std::deque<StepPlan> steps;
  std::vector<const PhasePlan*> before;  // every phase that it follows, however indirectly, in the file's order
  std::vector<const PhasePlan*> after;
  std::vector<MetricName> judged;  // all the metrics that its gate looks at

  const std::string& id() const { return phase.id; }
  const std::vector<Criterion>& criteria() const;
  const std::vector<ApprovalRule>& approval_rules() const;
  bool names_layer(const std::string& layer) const;  // in `owner`, `requires` or any `by`
};

// A migration, indexed and with its selectors resolved. It does not depend on the state.
class Plan {
 public:
  explicit Plan(Migration migration);
  ~Plan();
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Runbook& runbook() const { return migration_.runbook; }
  const Inventory& inventory() const { return migration_.inventory; }
  const std::deque<PhasePlan>& phases() const { return phases_; }
  const PhasePlan* find_phase(const std::string& id) const;
  const StepPlan* find_step(const std::string& id) const;
  const StepPlan& step(const std::string& id) const { return *steps_.at(id); }

  Roster roster() const;
  const PhaseDefinition& definition_of(const PhasePlan& phase) const;

  // The hosts that a kind is given through its parameters, such as the nodes of an all-reduce.
  Names parameter_hosts(const StepPlan& step) const;

 private:
  const Selection& select(const std::string& selector);
  void add_step(PhasePlan& phase, const Step& step);

  Migration migration_;
  std::deque<PhasePlan> phases_;
  std::map<std::string, StepPlan*> steps_;
  std::map<std::string, Selection> selections_;
  mutable std::map<const PhasePlan*, PhaseDefinition> definitions_;  // made when first asked for
};

std::vector<MetricName> metrics_in(const Comparison& comparison);
std::vector<MetricName> metrics_in(const Criterion& criterion);  // its value first
std::size_t share_of(const Share& share, std::size_t total);     // a percentage rounds down

}  // namespace migrate::engine
