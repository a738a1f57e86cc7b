#include "orchestrator/engine/plan/kept_changes.hpp"

#include <fmt/core.h>

#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/plan/definition.hpp"
#include "orchestrator/engine/plan/downtime.hpp"
#include "orchestrator/engine/plan/items.hpp"

namespace migrate::engine {
namespace {

// Reads "gpu[1-4]=a1; gpu[5-8]=a2".
Texts values_by_host(std::string_view field) {
  Texts values;
  for (const std::string_view part : split(field, ';')) {
    const std::size_t equals = part.find('=');
    const auto hosts = expand_nodes(trim(part.substr(0, equals)));
    if (!hosts || equals == std::string_view::npos) continue;
    for (const auto& host : *hosts) values[host] = part.substr(equals + 1);
  }
  return values;
}

// How an earlier definition of a step differs from today's.
class Differences {
 public:
  Differences(const Texts& before, const StepPlan& step)
      : everywhere_(differences_in_work(before, step.definition.fields)) {
    for (const auto& [key, now] : step.definition.fields) {
      const std::string then = value_in(before, key);
      if (then == now) continue;
      if (key == "for_each") items_differ_ = true;
      if (key == kParameterHosts) everywhere_.push_back(key);
      if (key.starts_with("host.") && key != "host.name") note_host_values(key, then, now);
    }
  }

  bool none() const { return everywhere_.empty() && by_host_.empty() && !items_differ_; }
  bool items_differ() const { return items_differ_; }

  Names on(const std::string& host) const {
    Names keys = everywhere_;
    if (const auto found = by_host_.find(host); found != by_host_.end()) append(keys, found->second);
    return keys;
  }

 private:
  void note_host_values(const std::string& key, const std::string& then, const std::string& now) {
    const Texts today = values_by_host(now);
    for (const auto& [host, value] : values_by_host(then)) {
      if (today.contains(host) && today.at(host) != value) by_host_[host].push_back(key);
    }
  }

  Names everywhere_;
  std::map<std::string, Names> by_host_;
  bool items_differ_ = false;
};

KeptChange kept_change_of(const Situation& situation, const StepPlan& step) {
  KeptChange kept{&step};
  const StepView view(situation, step);
  const StepRecord& record = view.record();
  std::vector<Differences> by_definition;
  by_definition.reserve(record.definitions.size());
  for (const Texts& before : record.definitions) by_definition.emplace_back(before, step);
  if (std::ranges::all_of(by_definition, &Differences::none)) return kept;

  std::set<std::string> hosts;
  std::set<std::string> keys;
  for (const Item& item : view.items()) {
    bool concerned = false;
    for (const auto& host : view.hosts_of(item)) {
      const HostProgress& progress = view.progress(host, item.key);
      if (!progress.changed() || progress.state() != HostState::ok || progress.definition == kNone) continue;
      const Differences& differences = by_definition.at(static_cast<std::size_t>(progress.definition));
      Names differing = differences.on(host);
      if (differences.items_differ() && !item.value.is_scalar()) {
        const Value then = item_as_it_ran(record, progress, item.key);
        if (!then.is_null() && values_used(step, then) != values_used(step, item.value)) differing.emplace_back("item");
      }
      if (differing.empty()) continue;
      concerned = true;
      hosts.insert(host);
      keys.insert(differing.begin(), differing.end());
    }
    if (concerned) kept.items.push_back(item.key);
  }
  if (kept.items.size() == view.items().size()) kept.items.clear();
  kept.hosts.assign(hosts.begin(), hosts.end());
  kept.keys.assign(keys.begin(), keys.end());
  return kept;
}

}  // namespace

std::vector<KeptChange> kept_changes(const Situation& situation) {
  std::vector<KeptChange> all;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (is_frozen(situation, phase)) continue;
    for (const StepPlan& step : phase.steps) {
      const std::vector<Texts>& definitions = situation.state.step(step.id()).definitions;
      const bool never_edited =
          definitions.empty() || (definitions.size() == 1 && definitions[0] == step.definition.fields);
      if (step.reads() || step.manual() != nullptr || never_edited) continue;
      if (KeptChange kept = kept_change_of(situation, step); !kept.hosts.empty()) all.push_back(std::move(kept));
    }
  }
  return all;
}

Value item_as_it_ran(const StepRecord& record, const HostProgress& progress, const std::string& key) {
  if (const auto value = parse_json(outcome_of(record, progress).item_value)) return *value;
  // A log of the first release has only the list.
  if (progress.definition == kNone) return {};
  const auto items = recorded_items(record.definitions.at(static_cast<std::size_t>(progress.definition)));
  const auto found = std::ranges::find(items, key, &Item::key);
  return found == items.end() ? Value() : found->value;
}

Obstacle notice_of(const KeptChange& kept) {
  constexpr std::size_t kShown = 4;
  const std::string items = kept.items.empty() ? "" : " for " + join(abridged(kept.items, kShown), ", ");
  return {
      Exit::ok,
      fmt::format("step {} ran on {}{} with another {} than the files give now. That change is kept; `redo` runs "
                  "the step as it is now",
                  kept.step->id(), fold_nodes(kept.hosts), items, join(abridged(kept.keys, kShown), ", ")),
      {advice::for_item(advice::redo(kept.step->id(), kept.hosts), kept.items.size() == 1 ? kept.items.front() : "")}};
}

}  // namespace migrate::engine
