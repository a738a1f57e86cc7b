#include "orchestrator/engine/plan/item_lists.hpp"

namespace migrate::engine {
namespace {

constexpr const char* kPlaceholder = "(no items)";

const FoundList* list_on_record(const State& state, const MetricName& source) {
  const auto& lists = state.step(source.step).lists;
  const auto found = lists.find(source.metric);
  return found == lists.end() ? nullptr : &found->second;
}

bool has_been_acted_on(const Plan& plan, const State& state, const MetricName& source) {
  return std::ranges::any_of(takers_of_list(plan, source), [&](const StepPlan* taker) {
    return !only_catches_up(*taker) &&
           state.step(taker->id()).last_change > state.phase(taker->phase.id()).last_rollback;
  });
}

void add_left(std::set<std::string>& items, const State& state, const std::vector<const StepPlan*>& steps) {
  for (const StepPlan* step : steps) {
    for (const auto& [item, setback] : state.step(step->id()).setbacks) {
      if (setback.left != 0) items.insert(item);
    }
  }
}

}  // namespace

bool only_catches_up(const StepPlan& step) { return step.phase.phase.automatic && leaves_nothing_to_undo(step); }

bool leaves_nothing_to_undo(const StepPlan& step) { return step.step.effect != Effect::change && !step.can_undo(); }

std::vector<const StepPlan*> takers_of_list(const Plan& plan, const MetricName& source) {
  std::vector<const StepPlan*> takers;
  for (const PhasePlan& phase : plan.phases()) {
    for (const StepPlan& step : phase.steps) {
      if (step.list_source() && step.list_source()->text() == source.text()) takers.push_back(&step);
    }
  }
  return takers;
}

ItemList found_list(const Plan& plan, const State& state, const StepPlan& step) {
  const MetricName& source = *step.list_source();
  const FoundList* list = list_on_record(state, source);
  if (list == nullptr) return nullptr;
  const bool stands = list->listed > state.step(source.step).last_result || state.phase(step.phase.id()).passed() ||
                      (!list->outdated && has_been_acted_on(plan, state, source));
  return stands ? list->items : nullptr;
}

ItemList listed_items(const Plan& plan, const State& state, const StepPlan& step) {
  ItemList items = step.list_source() ? found_list(plan, state, step) : ItemList(ItemList(), &step.written_items);
  std::set<std::string> gone;
  add_left(gone, state, step.sieves);
  if (step.host_items != nullptr) {
    for (const auto& [host, since] : state.excluded) gone.insert(host);
  }
  if (items && !gone.empty()) {
    std::vector<Item> rest = *items;
    std::erase_if(rest, [&](const Item& item) { return gone.contains(item.key); });
    items = std::make_shared<const std::vector<Item>>(std::move(rest));
  }
  if (items && !items->empty()) return items;
  // That an empty list was skipped says nothing of the next one.
  const Seq since = step.list_source() && !items ? state.step(step.list_source()->step).last_result : 0;
  return std::make_shared<const std::vector<Item>>(1, Item{kPlaceholder, {}, since});
}

Value value_of_item(const State& state, const StepPlan& step, const std::string& key) {
  const FoundList* found = step.list_source() ? list_on_record(state, *step.list_source()) : nullptr;
  const std::vector<Item>& items = found != nullptr ? *found->items : step.written_items;
  const auto item = std::ranges::find(items, key, &Item::key);
  return item == items.end() ? Value() : item->value;
}

std::set<std::string> left_items(const State& state, const StepPlan& step) {
  std::set<std::string> items;
  if (!step.step.for_each) return items;
  add_left(items, state, step.peers);
  const auto add_rolled_back = [&](const PhasePlan* phase) {
    for (const auto& [item, seq] : state.phase(phase->id()).sign_off.items_rolled_back) items.insert(item);
  };
  add_rolled_back(&step.phase);
  std::ranges::for_each(step.phase.before, add_rolled_back);
  return items;
}

const PhasePlan* rolled_back_from(const State& state, const PhasePlan& phase, const std::string& item) {
  const auto has_it = [&](const PhasePlan* one) {
    return state.phase(one->id()).sign_off.items_rolled_back.contains(item);
  };
  const auto earliest = std::ranges::find_if(phase.before, has_it);
  if (earliest != phase.before.end()) return *earliest;
  return has_it(&phase) ? &phase : nullptr;
}

const Setback* setback_of(const State& state, const StepPlan& step, const std::string& item) {
  for (const StepPlan* peer : step.peers) {
    const auto& setbacks = state.step(peer->id()).setbacks;
    if (const auto found = setbacks.find(item); found != setbacks.end()) return &found->second;
  }
  return nullptr;
}

bool has_failed(const State& state, const StepPlan& step, const std::string& item) {
  const Setback* setback = step.step.group ? setback_of(state, step, item) : nullptr;
  return setback != nullptr && setback->failed != 0;
}

}  // namespace migrate::engine
