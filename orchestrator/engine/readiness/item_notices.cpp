#include "orchestrator/engine/readiness/item_notices.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/engine/plan/downtime.hpp"
#include "orchestrator/engine/readiness/listing.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::engine {
namespace {

constexpr std::size_t kItemsShown = 10;

Names left_behind(const Situation& situation, const StepPlan& step) {
  const std::set<std::string> left = left_items(situation.state, step);
  if (left.empty()) return {};
  // Those that it has sent back have left its list.
  if (step.undoes_earlier()) {
    Names failed(left.begin(), left.end());
    std::erase_if(failed, [&](const std::string& item) { return !has_failed(situation.state, step, item); });
    return failed;
  }
  const ItemList items = listed_items(situation.plan, situation.state, step);
  Names keys;
  for (const Item& item : *items) {
    if (left.contains(item.key)) keys.push_back(item.key);
  }
  return keys;
}

// What was left behind was then that wave's to take, and a redo here would only reopen gates.
bool later_wave_has_passed(const Situation& situation, const PhasePlan& phase) {
  bool is_later = false;
  for (const PhasePlan& other : situation.plan.phases()) {
    if (is_later && without_wave(other.id()) == without_wave(phase.id()) && situation.state.phase(other.id()).passed())
      return is_frozen(situation, phase);
    is_later = is_later || &other == &phase;
  }
  return false;
}

Names found_too_late(const Situation& situation, const StepPlan& step) {
  const auto& source = step.list_source();
  const ItemList recorded = source && step.sieves.empty() ? found_list(situation.plan, situation.state, step) : nullptr;
  if (!recorded) return {};
  const StepRecord& finder = situation.state.step(source->step);
  if (finder.lists.at(source->metric).listed > finder.last_result) return {};
  const auto found = list_to_record(situation, step);
  if (!found) return {};
  std::set<std::string> known;
  for (const Item& item : *recorded) known.insert(item.key);
  Names keys;
  for (const ListedItem& item : found->items) {
    if (!known.contains(item.key)) keys.push_back(item.key);
  }
  return keys;
}

}  // namespace

std::vector<Obstacle> item_notices(const Situation& situation, const PhasePlan& phase) {
  std::vector<Obstacle> notices;
  for (const StepPlan& step : phase.steps) {
    if (!step.step.for_each || &step != step.peers.front()) continue;
    if (const Names left = left_behind(situation, step); !left.empty() && !later_wave_has_passed(situation, phase)) {
      std::vector<Advice> redos;
      for (std::size_t index = 0; index < std::min(left.size(), kItemsShown); ++index)
        redos.push_back(advice::for_item(advice::redo(step.group_id()), left[index]));
      notices.push_back({Exit::ok,
                         fmt::format("{} has left behind {}", step.group_id(), join(abridged(left, kItemsShown), ", ")),
                         redos});
    }
    if (const Names late = found_too_late(situation, step); !late.empty()) {
      const std::string& finder = step.list_source()->step;
      notices.push_back({Exit::ok,
                         fmt::format("{} has found {} since the list of {} was fixed", finder,
                                     join(abridged(late, kItemsShown), ", "), step.group_id()),
                         {advice::redo(finder)}});
    }
  }
  return notices;
}

}  // namespace migrate::engine
