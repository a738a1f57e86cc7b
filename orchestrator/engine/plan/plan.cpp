#include "orchestrator/engine/plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/plan/addresses.hpp"
#include "orchestrator/engine/plan/definition.hpp"
#include "orchestrator/engine/plan/items.hpp"
#include "steps/binding/item_hosts.hpp"
#include "steps/framework/catalog.hpp"

namespace migrate::engine {
namespace {

std::vector<Reference> references_of(const Step& step, bool with_undo) {
  std::vector<Reference> references;
  const auto add_all = [&](const Template::Map& templates) {
    for (const auto& [name, source] : templates) append(references, references_in(source));
  };
  add_all(step.env);
  if (step.item_hosts) append(references, references_in(*step.item_hosts));
  if (step.undo && with_undo) add_all(step.undo->env);
  if (const auto* uses = std::get_if<UsesAction>(&step.action)) add_all(uses->with);
  if (const auto* value = step.when ? std::get_if<Template>(&step.when->value) : nullptr) {
    append(references, references_in(*value));
  }
  return references;
}

std::vector<MetricName> metrics_used_by(const Step& step) {
  std::vector<MetricName> metrics;
  for (const Reference& reference : references_of(step, true)) {
    if (reference.root == Reference::Root::steps) metrics.push_back({reference.path.at(0), reference.path.at(1)});
  }
  for (const Criterion& expectation : step.expect) append(metrics, metrics_in(expectation));
  if (step.when) append(metrics, metrics_in(*step.when));
  if (step.undo) metrics.push_back({step.id, "stdout"});
  return metrics;
}

// "gpu[1-4]=a1; gpu[5-8]=a2"
std::string values_by_host(const Inventory& inventory, const Names& hosts, const std::string& variable) {
  std::map<std::string, Names> by_value;
  for (const auto& host : hosts) {
    const auto value = host_variable(*inventory.find(host), variable);
    by_value[!value ? "" : value->is_scalar() ? value->text() : to_json(*value)].push_back(host);
  }
  Names parts;
  for (const auto& [value, names] : by_value) parts.push_back(fold_nodes(names) + "=" + value);
  return join(parts, "; ");
}

// The parameters of a kind whose values are known before it runs.
std::vector<std::pair<const steps::ParamSpec*, Value>> fixed_parameters(const StepPlan& step) {
  std::vector<std::pair<const steps::ParamSpec*, Value>> fixed;
  if (step.kind == nullptr) return fixed;
  const Template::Map& with = std::get<UsesAction>(step.step.action).with;
  for (const steps::ParamSpec& spec : step.kind->params) {
    const auto given = std::ranges::find(with, spec.name, &Template::Map::value_type::first);
    const auto value = given == with.end() ? Result<Value>(spec.fallback)
                                           : expand(given->second, [](const Reference&) { return Error{}; });
    if (value && !value->is_null()) fixed.emplace_back(&spec, *value);
  }
  return fixed;
}

}  // namespace

std::vector<const PhasePlan*> PhasePlan::and_after() const {
  std::vector<const PhasePlan*> phases{this};
  append(phases, after);
  return phases;
}

const std::vector<Criterion>& PhasePlan::criteria() const {
  static const std::vector<Criterion> none;
  return phase.gate ? phase.gate->criteria : none;
}

const std::vector<ApprovalRule>& PhasePlan::approval_rules() const {
  static const std::vector<ApprovalRule> none;
  return phase.gate ? phase.gate->approvals : none;
}

bool PhasePlan::names_layer(const std::string& layer) const {
  const auto attests = [&](const Criterion& criterion) {
    const auto* attestation = std::get_if<Attestation>(&criterion.test);
    return attestation != nullptr && attestation->by == layer;
  };
  const auto works = [&](const StepPlan& step) { return step.manual() != nullptr && step.manual()->by == layer; };
  return phase.owner == layer || has(phase.required, layer) || std::ranges::any_of(criteria(), attests) ||
         std::ranges::any_of(steps, works) ||
         std::ranges::find(approval_rules(), layer, &ApprovalRule::by) != approval_rules().end();
}

Plan::Plan(Migration migration) : migration_(std::move(migration)) {
  std::vector<MetricName> used;
  for (const Phase& source : runbook().phases) {
    std::set<const PhasePlan*> followed;
    for (const auto& id : source.after) {
      const PhasePlan* parent = find_phase(id);
      followed.insert(parent);
      followed.insert(parent->before.begin(), parent->before.end());
    }
    phases_.push_back({source});
    PhasePlan& phase = phases_.back();
    for (PhasePlan& earlier : phases_) {
      if (!followed.contains(&earlier)) continue;
      phase.before.push_back(&earlier);
      earlier.after.push_back(&phase);
    }
    for (const auto& id : source.waits_for) phase.waits_for.push_back(find_phase(id));
    for (const Step& step : source.steps) {
      add_step(phase, step);
      for (const MetricName& name : metrics_used_by(step)) {
        used.push_back(name);
        if (name.step != step.id) phase.steps.back().sources.push_back(name.step);
      }
    }
    link_groups(phase);
    for (const Criterion& criterion : phase.criteria()) append(phase.judged, metrics_in(criterion));
    append(used, phase.judged);
  }
  for (const MetricName& name : used) {
    if (name.metric == "stdout") steps_.at(name.step)->stdout_is_used = true;
  }
}

Plan::~Plan() = default;

const Selection& Plan::select(const std::string& selector) {
  const auto [found, is_new] = selections_.try_emplace(selector);
  if (!is_new) return found->second;
  if (const auto hosts = inventory().select(selector)) found->second.hosts = names_of(*hosts);
  found->second.folded = fold_nodes(found->second.hosts);
  return found->second;
}

const Selection& Plan::select_for_items(const StepPlan& step) {
  Selection& selection = selections_["of the items of " + step.id()];
  std::set<const Host*> seen;
  const auto add = [&](const Result<std::vector<const Host*>>& hosts) {
    for (const Host* host : hosts ? *hosts : std::vector<const Host*>{}) {
      if (seen.insert(host).second) selection.hosts.push_back(host->name);
    }
  };
  if (step.list_source()) add(inventory().select("all"));
  for (const Item& item : step.written_items) add(steps::hosts_of_item(inventory(), *step.step.item_hosts, item.value));
  selection.folded = fold_nodes(selection.hosts);
  return selection;
}

void Plan::link_groups(PhasePlan& phase) {
  for (StepPlan& step : phase.steps) {
    for (const StepPlan& other : phase.steps) {
      if (other.group_id() == step.group_id()) step.peers.push_back(&other);
    }
    if (step.step.group) groups_.emplace(step.group_id(), &step);
    for (const auto& id : step.step.item_source.done_by) append(step.sieves, groups_.at(id)->peers);
    if (step.undoes_earlier()) step.undone_together = groups_.at(step.step.item_source.done_by.back())->peers;
    append(step.undone_together, step.peers);
    if (const auto& source = step.list_source()) {
      Names& used = steps_.at(source->step)->lists_used;
      if (!has(used, source->metric)) used.push_back(source->metric);
    }
  }
}

void Plan::add_step(PhasePlan& phase, const Step& step) {
  phase.steps.push_back({step, phase});
  StepPlan& plan = phase.steps.back();
  steps_[step.id] = &plan;
  if (const auto* uses = std::get_if<UsesAction>(&step.action)) plan.kind = steps::find_kind(uses->kind);
  plan.written_items = step.for_each ? items_of(*step.for_each) : std::vector<Item>{Item{}};
  plan.selection = step.item_hosts ? &select_for_items(plan)
                                   : &select(plan.manual() != nullptr ? std::string(kLocalHost) : step.hosts);
  plan.definition = {step.id, step.definition};
  Texts& fields = plan.definition.fields;
  fields[kSelectedHosts] = plan.selection->folded;
  if (!step.item_source.hosts.empty()) {
    plan.host_items = &select(step.item_source.hosts);
    fields[kHostItems] = plan.host_items->folded;
  }
  if (step.for_each && std::ranges::any_of(*step.for_each, &Value::is_map)) {
    for (const Item& item : plan.written_items) fields[kItemKeys] += item.key + "\n";
  }
  const Names given = parameter_hosts(plan);
  if (!given.empty()) fields[kParameterHosts] = fold_nodes(given);
  for (const auto& [spec, value] : fixed_parameters(plan)) {
    if (!spec->name.ends_with("_variable")) continue;
    fields["host." + value.text()] =
        values_by_host(inventory(), given.empty() ? plan.selection->hosts : given, value.text());
  }
  for (const Reference& reference : references_of(step, false)) {
    if (reference.root == Reference::Root::item && !has(plan.item_paths, reference.path)) {
      plan.item_paths.push_back(reference.path);
    }
    if (reference.root != Reference::Root::host || reference.path.empty()) continue;
    fields["host." + reference.path.front()] =
        values_by_host(inventory(), plan.selection->hosts, reference.path.front());
  }
  for (const Reference& reference : references_of(step, true)) {
    if (reference.root == Reference::Root::secrets) plan.secrets.push_back(reference.path.at(0));
  }
  plan.digest = digest_of(plan.definition).substr(0, 16);
}

Names Plan::parameter_hosts(const StepPlan& step) const {
  Names names;
  for (const auto& [spec, value] : fixed_parameters(step)) {
    if (spec->type != steps::ParamType::hosts) continue;
    const auto hosts = inventory().select(value.is_list() ? join(value.texts(), ",") : value.text());
    if (hosts) append(names, names_of(*hosts));
  }
  return names;
}

const std::set<std::string>& Plan::hosts_used_by(const PhasePlan& phase) const {
  const auto [found, is_new] = hosts_used_.try_emplace(&phase);
  std::set<std::string>& hosts = found->second;
  if (!is_new) return hosts;
  std::set<const Selection*> selections;
  for (const StepPlan& own : phase.steps) {
    selections.insert({own.selection, own.host_items});
    for (std::string& host : parameter_hosts(own)) hosts.insert(std::move(host));
  }
  for (const MetricName& name : phase.judged)
    selections.insert({step(name.step).selection, step(name.step).host_items});
  for (const Selection* selection : selections) {
    if (selection != nullptr) hosts.insert(selection->hosts.begin(), selection->hosts.end());
  }
  return hosts;
}

const StepPlan* Plan::find_group(const std::string& id) const {
  const auto found = groups_.find(id);
  return found == groups_.end() ? nullptr : found->second;
}

const PhasePlan* Plan::find_phase(const std::string& id) const {
  const auto found = std::ranges::find(phases_, id, &PhasePlan::id);
  return found == phases_.end() ? nullptr : &*found;
}

const StepPlan* Plan::find_step(const std::string& id) const {
  const auto found = steps_.find(id);
  return found == steps_.end() ? nullptr : found->second;
}

Roster Plan::roster() const {
  Roster roster{.signatures_required = runbook().require_signatures};
  for (const Layer& layer : runbook().owners) {
    if (layer.people.empty()) continue;
    Names& people = roster.layers[layer.name] = layer.people;
    std::ranges::sort(people);
    for (const Person& person : runbook().people) {
      if (std::ranges::binary_search(people, person.name)) roster.people[person.name] = {person.login, person.key};
    }
  }
  for (const PhasePlan& phase : phases_) {
    if (roster.layers.contains(phase.phase.owner)) roster.phase_owners[phase.id()] = phase.phase.owner;
  }
  return roster;
}

const PhaseDefinition& Plan::definition_of(const PhasePlan& phase) const {
  if (const auto made = definitions_.find(&phase); made != definitions_.end()) return made->second;
  PhaseDefinition& definition = definitions_[&phase] = {phase.phase.definition};
  std::set<const Selection*> selections;
  for (const StepPlan& step : phase.steps) {
    definition.steps.push_back(step.definition);
    if (!selections.insert(step.selection).second) continue;
    for (const auto& host : step.selection->hosts) {
      std::string address = host == kLocalHost ? "" : address_of(*inventory().find(host));
      if (!address.empty()) definition.addresses.try_emplace(host, std::move(address));
    }
  }
  return definition;
}

std::vector<MetricName> metrics_in(const Comparison& comparison) {
  std::vector<MetricName> metrics;
  if (const auto* name = std::get_if<MetricName>(&comparison.value)) metrics.push_back(*name);
  if (comparison.baseline) metrics.push_back(comparison.baseline->source);
  return metrics;
}

std::vector<MetricName> metrics_in(const Criterion& criterion) {
  std::vector<MetricName> metrics;
  if (const auto* comparison = std::get_if<Comparison>(&criterion.test)) metrics = metrics_in(*comparison);
  if (criterion.when) append(metrics, metrics_in(*criterion.when));
  return metrics;
}

Names ids_of(const std::vector<const StepPlan*>& steps) {
  Names ids;
  ids.reserve(steps.size());
  for (const StepPlan* step : steps) ids.push_back(step->id());
  return ids;
}

bool share_a_lock(const PhasePlan& one, const PhasePlan& other) {
  return std::ranges::any_of(one.phase.locks, [&](const std::string& lock) { return has(other.phase.locks, lock); });
}

std::size_t batch_size(const std::vector<Share>& sizes, std::size_t index, std::size_t total) {
  if (sizes.empty()) return total;
  return std::max<std::size_t>(1, share_of(sizes[std::min(index, sizes.size() - 1)], total));
}

std::size_t share_of(const Share& share, std::size_t total) {
  return static_cast<std::size_t>(
      std::floor(share.percent ? share.amount * static_cast<double>(total) / 100 : share.amount));
}

}  // namespace migrate::engine
