#include "orchestrator/engine/readiness/moved_items.hpp"

#include <fmt/core.h>

#include <set>

#include "orchestrator/engine/plan/definition.hpp"
#include "orchestrator/engine/plan/items.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"

namespace migrate::engine {
namespace {

using Items = std::map<std::string, Value>;  // by key

Items by_key(const std::vector<Item>& items) {
  Items keyed;
  for (const Item& item : items) keyed.emplace(item.key, item.value);
  return keyed;
}

// Maps that share a name are told apart by the rest of what they say.
std::ptrdiff_t likeness(const Value& one, const Value& other) {
  if (one["name"].text().empty() || one["name"].text() != other["name"].text()) return 0;
  return std::ranges::count_if(one.entries(), [&](const auto& entry) {
    return describe(Template(entry.second)) == describe(Template(other[entry.first]));
  });
}

// Null when there is none, or no single one.
const std::string* most_like(const Value& value, const Items& candidates) {
  const std::string* best = nullptr;
  std::ptrdiff_t highest = 0;
  for (const auto& [key, candidate] : candidates) {
    const std::ptrdiff_t score = likeness(value, candidate);
    if (score >= highest) best = score > highest ? &key : nullptr;
    highest = std::max(highest, score);
  }
  return best;
}

class ItemMatcher {
 public:
  ItemMatcher(const StepRecord& record, const StepPlan& step)
      : record_(record),
        step_(step),
        old_(by_key(recorded_items(record.definitions.back()))),
        new_(by_key(step.written_items)) {}

  ItemEdits match(const Texts& renamed) {
    for (const auto& [from, to] : renamed) {
      if (old_.contains(from) && new_.contains(to)) pair(from, to);
    }
    pair_equal([&](const std::string& key, const Value& value) { return key + "\n" + values_used(step_, value); });
    pair_equal([](const std::string& /*key*/, const Value& value) { return describe(Template(value)); });
    if (!step_.item_paths.empty()) {
      pair_equal([&](const std::string& /*key*/, const Value& value) { return values_used(step_, value); });
    }
    pair_by_work();
    pair_namesakes();
    pair_equal([](const std::string& key, const Value& /*value*/) { return key; });
    for (const auto& [key, value] : old_) {
      if (value.is_map() && !new_.empty() && !step_.only_looks() &&
          first_where(key, &HostStateMachine::changed) != nullptr)
        edits_.lost.push_back(key);
    }
    for (const auto& [key, value] : new_) receive_newcomer(key, value);
    for (const ItemMove& move : std::vector(edits_.moves)) {
      if (!continued_.contains(move.to)) set_aside(move.to);
    }
    return std::move(edits_);
  }

 private:
  template <typename Test>
  const HostProgress* first_where(const std::string& key, Test test) const {
    const HostRow& row = row_of(record_, key);
    const auto found = std::ranges::find_if(row, test);
    return found == row.end() ? nullptr : &*found;
  }

  void pair(const std::string& old_key, const std::string& new_key) {
    const auto before = old_.extract(old_key);
    const auto after = new_.extract(new_key);
    continued_.insert(before.key());
    if (values_used(step_, before.mapped()) != values_used(step_, after.mapped())) edits_.edited.push_back(after.key());
    if (before.key() == after.key()) return;
    if (record_.setbacks.contains(before.key()) || first_where(before.key(), has_result) != nullptr ||
        first_where(after.key(), has_result) != nullptr) {
      edits_.moves.push_back({step_.id(), before.key(), after.key()});
    }
  }

  // Pairs those whose mark is theirs alone on both sides.
  template <typename Mark>
  void pair_equal(Mark mark_of) {
    std::map<std::string, std::pair<Names, Names>> by_mark;
    for (const auto& [key, value] : old_) by_mark[mark_of(key, value)].first.push_back(key);
    for (const auto& [key, value] : new_) by_mark[mark_of(key, value)].second.push_back(key);
    pair_singles(by_mark);
  }

  // For a step that has gained or lost `for_each`, or whose items have another shape.
  void pair_by_work() {
    std::map<std::string, std::pair<Names, Names>> by_work;
    for (const auto& [key, value] : old_)
      by_work[work_for_item(record_.definitions.back(), value)].first.push_back(key);
    for (const auto& [key, value] : new_) by_work[work_for_item(step_.definition.fields, value)].second.push_back(key);
    pair_singles(by_work);
  }

  void pair_singles(const std::map<std::string, std::pair<Names, Names>>& old_and_new) {
    for (const auto& [mark, keys] : old_and_new) {
      if (keys.first.size() == 1 && keys.second.size() == 1) pair(keys.first.front(), keys.second.front());
    }
  }

  void pair_namesakes() {
    for (const auto& [key, value] : Items(old_)) {
      if (!value.is_map() || new_.contains(key)) continue;
      const std::string* heir = most_like(value, new_);
      const std::string* forebear = heir == nullptr ? nullptr : most_like(new_.at(*heir), old_);
      if (forebear != nullptr && *forebear == key) pair(key, std::string(*heir));
    }
  }

  // Its key may have been that of an item that was removed earlier.
  void receive_newcomer(const std::string& key, const Value& value) {
    if (continued_.contains(key) || first_where(key, has_result) == nullptr) return;
    edits_.edited.push_back(key);
    const HostProgress* changed = first_where(key, &HostStateMachine::changed);
    const Value then = changed == nullptr || value.is_scalar() ? Value() : item_as_it_ran(record_, *changed, key);
    if (!then.is_null() && values_used(step_, then) != values_used(step_, value)) set_aside(key);
  }

  void set_aside(const std::string& key) {
    if (first_where(key, &HostStateMachine::changed) == nullptr) return;
    std::string former = key + " (removed)";
    for (int number = 2; record_.by_item.contains(former); ++number)
      former = fmt::format("{} (removed {})", key, number);
    edits_.moves.push_back({step_.id(), key, former});
  }

  const StepRecord& record_;
  const StepPlan& step_;
  Items old_;  // those that are not paired yet
  Items new_;
  std::set<std::string> continued_;  // old keys that are paired
  ItemEdits edits_;
};

}  // namespace

ItemEdits find_item_edits(const State& state, const StepPlan& step, const Texts& renamed) {
  const StepRecord& record = state.step(step.id());
  if (record.definitions.empty() || (record.by_item.empty() && record.setbacks.empty())) return {};
  // These are known by their keys alone.
  if (step.list_source() || step.host_items != nullptr) return {};
  const auto is_unedited = [&](const char* key) {
    return value_in(record.definitions.back(), key) == value_in(step.definition.fields, key);
  };
  if (is_unedited("for_each") && is_unedited(kItemKeys)) return {};
  return ItemMatcher(record, step).match(renamed);
}

}  // namespace migrate::engine
