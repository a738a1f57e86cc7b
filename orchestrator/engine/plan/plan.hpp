#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <set>
#include "orchestrator/engine/replay/state.hpp"
#include "steps/binding/migration.hpp"
#include "steps/framework/kind.hpp"

namespace migrate::engine {

struct PhasePlan;
struct StepPlan;

struct Selection {
  Names hosts;  // before exclusions
  std::string folded;
};

struct StepPlan {
  const Step& step;
  const PhasePlan& phase;
  const steps::Kind* kind = nullptr;             // of `uses`
  const Selection* selection = nullptr;          // where its hosts depend on its items, all that they could name
  const Selection* host_items = nullptr;         // of `for_each: {hosts: ...}`
  std::vector<Item> written_items;               // empty for a list that is found. StepView gives those that count
  std::vector<const StepPlan*> peers;            // its group's steps in order, or only itself
  std::vector<const StepPlan*> sieves;           // the steps of the groups whose `done` it takes
  std::vector<const StepPlan*> undone_together;  // when an item fails: its peers, and under `undo_earlier` those before
  StepDefinition definition;
  std::string digest;  // of the definition, shortened
  Names sources;       // the earlier steps whose metrics it uses
  Names secrets;
  std::vector<Names> item_paths;  // what it looks up in its item
  bool stdout_is_used = false;
  Names lists_used;  // its metrics that a `for_each` names

  const std::string& id() const { return step.id; }
  const std::string& group_id() const { return step.group ? step.group->id : step.id; }  // its own, outside a group
  const std::optional<MetricName>& list_source() const { return step.item_source.found; }
  bool hosts_vary_by_item() const { return step.item_hosts || (step.group && step.once); }
  // Items that do not wait for each other, and whose values no other item may borrow.
  bool has_separate_items() const { return step.group || step.parallel > 1 || list_source() || host_items != nullptr; }
  bool undoes_failures() const { return step.group && step.group->undoes_failures; }
  bool undoes_earlier() const { return step.group && step.group->undoes_earlier; }
  bool reads() const { return step.effect == Effect::read; }
  bool only_looks() const { return kind != nullptr && kind->effect == Effect::read; }  // though measured once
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
  std::vector<const PhasePlan*> waits_for;  // by `after_wave`
  std::vector<MetricName> judged;           // all the metrics that its gate looks at

  const std::string& id() const { return phase.id; }
  std::vector<const PhasePlan*> and_after() const;  // itself, and then `after`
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
  const StepPlan* find_group(const std::string& id) const;  // its first step
  const StepPlan& step(const std::string& id) const { return *steps_.at(id); }

  Roster roster() const;
  const PhaseDefinition& definition_of(const PhasePlan& phase) const;

  // The hosts that a kind is given through its parameters, such as the nodes of an all-reduce.
  Names parameter_hosts(const StepPlan& step) const;
  // Those that its steps run on, reach or take as items, and those whose values its gate judges.
  const std::set<std::string>& hosts_used_by(const PhasePlan& phase) const;

 private:
  const Selection& select(const std::string& selector);
  const Selection& select_for_items(const StepPlan& step);
  void link_groups(PhasePlan& phase);
  void add_step(PhasePlan& phase, const Step& step);

  Migration migration_;
  std::deque<PhasePlan> phases_;
  std::map<std::string, StepPlan*> steps_;
  std::map<std::string, const StepPlan*> groups_;
  std::map<std::string, Selection> selections_;
  mutable std::map<const PhasePlan*, std::set<std::string>> hosts_used_;
  mutable std::map<const PhasePlan*, PhaseDefinition> definitions_;  // made when first asked for
};

std::vector<MetricName> metrics_in(const Comparison& comparison);
std::vector<MetricName> metrics_in(const Criterion& criterion);  // its value first
Names ids_of(const std::vector<const StepPlan*>& steps);
bool share_a_lock(const PhasePlan& one, const PhasePlan& other);
// How many of `total` are in batch `index`, counting from 0.
std::size_t batch_size(const std::vector<Share>& sizes, std::size_t index, std::size_t total);
std::size_t share_of(const Share& share, std::size_t total);  // a percentage rounds down

}  // namespace migrate::engine
