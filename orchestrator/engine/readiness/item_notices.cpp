#include "orchestrator/engine/readiness/item_notices.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/engine/readiness/listing.hpp"

namespace migrate::engine {
namespace {

constexpr std::size_t kItemsShown = 10;

Names left_behind(const Situation& situation, const StepPlan& step) {
  const std::set<std::string> left = left_items(situation.state, step);
  if (left.empty()) return {};
  const ItemList items = listed_items(situation.plan, situation.state, step);
  Names keys;
  for (const Item& item : *items) {
    if (left.contains(item.key)) keys.push_back(item.key);
  }
  return keys;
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
    if (const Names left = left_behind(situation, step); !left.empty()) {
      notices.push_back({Exit::ok,
                         fmt::format("{} has left behind {}", step.group_id(), join(abridged(left, kItemsShown), ", ")),
                         {advice::for_item(advice::redo(step.group_id()), left.front())}});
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
