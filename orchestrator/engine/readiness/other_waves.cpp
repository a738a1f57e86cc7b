#include "orchestrator/engine/readiness/other_waves.hpp"

#include <fmt/core.h>

#include "inventory/node_set.hpp"
#include "orchestrator/engine/plan/definition.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::engine {
namespace {

using Places = std::set<std::pair<std::string, std::string>>;  // items and hosts

Places places_of(const Situation& situation, const StepPlan& step) {
  const ItemList items = listed_items(situation.plan, situation.state, step);
  const StepView view(situation, step);
  Places places;
  for (const Item& item : *items) {
    for (auto& host : view.selected_for(item)) places.emplace(item.key, std::move(host));
  }
  return places;
}

// Where the step on record as `other` has made its change and no longer goes, and `step` has yet to.
Places taken_over(const Situation& situation, const std::string& other, const StepPlan& step) {
  const State& state = situation.state;
  const StepRecord& record = state.step(other);
  const StepPlan* sibling = situation.plan.find_step(other);
  if (record.definitions.empty()) return {};
  if (sibling == nullptr ? !is_same_work(record.definitions.back(), step.definition.fields)
                         : record.definitions.size() == 1 && record.definitions.back() == sibling->definition.fields) {
    return {};
  }
  const Places still = sibling == nullptr ? Places{} : places_of(situation, *sibling);
  Places places = places_of(situation, step);
  std::erase_if(places, [&](const auto& place) {
    const auto& [item, host] = place;
    const HostProgress& there = state.progress(record, host, item);
    return !there.changed() || there.state() == HostState::pending || still.contains(place) ||
           state.excluded.contains(host) || has_result(state.progress(state.step(step.id()), host, item));
  });
  return places;
}

Obstacle had_in_other_wave(const Plan& plan, const std::string& other, const StepPlan& step, const Places& places) {
  const std::string& item = places.begin()->first;
  Names hosts;
  for (const auto& [its_item, host] : places) {
    if (its_item == item) hosts.push_back(host);
  }
  const std::string what = fmt::format("step {} would repeat on {}{} the change that {} made", step.id(),
                                       fold_nodes(hosts), item.empty() ? "" : ", for " + item + ",", other);
  if (plan.find_step(other) == nullptr) {
    return {Exit::blocked,
            what + ". Keep its results with --rename",
            {advice::amend_renaming({{other, step.id()}})},
            Cause::looks_renamed};
  }
  std::vector<Advice> next{advice::for_item(advice::redo(other, hosts), item)};
  if (!item.empty()) next.insert(next.begin(), advice::for_item(advice::rollback(plan.step(other).phase.id()), item));
  return {Exit::blocked, what + ". Move it back to that wave, or say that the change is to be made again", next,
          Cause::looks_renamed};
}

// The ids on record that differ from the step's only in their wave, or in having none.
Names ids_in_other_waves(const State& state, const StepPlan& step) {
  const std::string written = without_wave(step.id());
  Names ids;
  for (auto other = state.steps.lower_bound(written); other != state.steps.end(); ++other) {
    const std::string& id = other->first;
    if (!id.starts_with(written)) break;
    if (id != step.id() && without_wave(id) == written) ids.push_back(id);
  }
  return ids;
}

// Those of them that the runbook still has.
std::vector<const StepPlan*> same_step_in_other_waves(const Situation& situation, const StepPlan& step) {
  std::vector<const StepPlan*> siblings;
  for (const auto& id : ids_in_other_waves(situation.state, step)) {
    if (const StepPlan* sibling = situation.plan.find_step(id)) siblings.push_back(sibling);
  }
  return siblings;
}

bool is_in_force(const HostProgress& progress) {
  return progress.changed() && !progress.is_left_over() && progress.state() != HostState::pending;
}

std::optional<Obstacle> undo_beneath(const State& state, const StepPlan& step, const StepPlan& sibling,
                                     const std::string& item, const HostRow& row) {
  for (const std::size_t index : row.indexes()) {
    const HostProgress& theirs = row_of(state.step(sibling.id()), item)[index];
    const bool was_handed_over = row[index].changed() && row[index].state() == HostState::pending;
    if (!was_handed_over || !is_in_force(theirs) || theirs.started < row[index].started) continue;
    return Obstacle{Exit::blocked,
                    fmt::format("the undo of {} on {}{} would also undo what {} has done since. Roll that back first",
                                step.id(), state.hosts[index], item.empty() ? "" : " for " + item, sibling.id()),
                    {advice::for_item(advice::rollback(sibling.phase.id()), item)}};
  }
  return std::nullopt;
}

// Two people's jobs may well share a name.
bool is_a_namesake(const Situation& situation, const StepPlan& step, const StepPlan& sibling, const std::string& item) {
  const std::string ours = value_of_item(situation.state, step, item)["owner"].text();
  const std::string theirs = value_of_item(situation.state, sibling, item)["owner"].text();
  return !ours.empty() && !theirs.empty() && ours != theirs;
}

}  // namespace

std::optional<Obstacle> item_changed_in_other_wave(const Situation& situation, const StepPlan& step,
                                                   const std::string& host, const std::string& item) {
  if (step.phase.phase.wave.empty() || !step.step.for_each || step.step.effect != Effect::change) return std::nullopt;
  const Texts& ours = step.definition.fields;
  for (const StepPlan* sibling : same_step_in_other_waves(situation, step)) {
    const HostProgress& there = situation.state.progress(situation.state.step(sibling->id()), host, item);
    if (!is_in_force(there) && !there.is_open()) continue;
    // A list that is written once for all waves is meant for each of them.
    const Texts& theirs = sibling->definition.fields;
    const bool is_one_list = !step.list_source() && value_in(ours, "for_each") == value_in(theirs, "for_each");
    if (is_one_list || !is_same_work(ours, theirs) || is_a_namesake(situation, step, *sibling, item)) continue;
    return Obstacle{
        Exit::blocked,
        fmt::format("step {} would repeat on {}, for {}, the change that {} made. Leave the item out here or "
                    "roll it back there; if each wave is to do it, give the step `wave.name` in its `env`",
                    step.id(), host, item, sibling->id()),
        {advice::leave(step.group_id(), item), advice::for_item(advice::rollback(sibling->phase.id()), item)},
        Cause::looks_renamed};
  }
  return std::nullopt;
}

std::vector<Obstacle> undos_beneath_other_waves(const Situation& situation, const PhasePlan& phase,
                                                const std::string& item) {
  const std::vector<const PhasePlan*> phases = phase.and_after();
  for (const PhasePlan* one : phases) {
    for (const StepPlan& step : one->steps) {
      for (const StepPlan* sibling : same_step_in_other_waves(situation, step)) {
        if (!step.can_undo() || has(phases, &sibling->phase)) continue;
        if (!is_same_work(step.definition.fields, sibling->definition.fields)) continue;
        for (const auto& [key, row] : situation.state.step(step.id()).by_item) {
          if (!item.empty() && key != item) continue;
          if (auto obstacle = undo_beneath(situation.state, step, *sibling, key, row)) return {std::move(*obstacle)};
        }
      }
    }
  }
  return {};
}

bool heeds_earlier_wave(const State& state, const PhasePlan& phase) {
  const PhaseRecord& record = state.phase(phase.id());
  return !state.migration.rehearsal && (!record.begun() || record.rolled_back());
}

std::vector<Obstacle> earlier_wave_open(const State& state, const PhasePlan& phase) {
  if (!heeds_earlier_wave(state, phase)) return {};
  std::vector<Obstacle> obstacles;
  for (const PhasePlan* earlier : phase.waits_for) {
    if (state.phase(earlier->id()).passed()) continue;
    const auto next =
        std::ranges::find_if(earlier->before, [&](const PhasePlan* one) { return !state.phase(one->id()).passed(); });
    obstacles.push_back({Exit::blocked,
                         fmt::format("{} waits until the wave before it has passed {}", phase.id(), earlier->id()),
                         {advice::run((next == earlier->before.end() ? earlier : *next)->id())},
                         Cause::earlier_gate_open});
  }
  return obstacles;
}

std::vector<Obstacle> changes_had_in_other_waves(const Situation& situation, const PhasePlan& phase) {
  for (const StepPlan& step : phase.steps) {
    if (step.step.effect != Effect::change || step.manual() != nullptr) continue;
    for (const auto& other : ids_in_other_waves(situation.state, step)) {
      const Places places = taken_over(situation, other, step);
      if (!places.empty()) return {had_in_other_wave(situation.plan, other, step, places)};
    }
  }
  return {};
}

}  // namespace migrate::engine
