#include "orchestrator/engine/readiness/listing.hpp"

#include <fmt/core.h>

#include <map>

#include "base/json.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/plan/items.hpp"

namespace migrate::engine {
namespace {

OrMissing<Value> measured_list(const Situation& situation, const MetricName& source) {
  const auto lacks = [&](const std::string& why) { return MissingInput{source.text() + " " + why, source.step}; };
  const Samples samples = samples_of(situation, source);
  if (samples.empty()) return lacks("is missing: the step was skipped");
  for (const Sample& sample : samples) {
    if (const auto* missing = std::get_if<steps::Missing>(&sample.value))
      return lacks("is missing: " + missing->reason);
    if (sample.stale) return lacks("is stale");
    if (sample.value != samples.front().value) {
      return lacks(fmt::format("differs between {} and {}, and must be one list; run the step with `once: true`",
                               samples.front().subject, sample.subject));
    }
  }
  Result<Value> list = parse_json(text_of(samples.front().value));
  if (!list || !list->is_list()) return lacks("is not a list");
  const auto is_blank = [](const Value& item) {
    return item.is_null() || (item.is_scalar() && trim(item.text()).empty());
  };
  if (std::ranges::any_of(list->items(), is_blank)) return lacks("has an item without a value");
  return std::move(*list);
}

Value::List without_duplicates(const Value::List& values) {
  std::set<std::string> seen;
  Value::List distinct;
  for (const Value& value : values) {
    if (seen.insert(describe(Template(value))).second) distinct.push_back(value);
  }
  return distinct;
}

// As in a written list. But jobs often share a name, and then their `id` tells them apart.
std::vector<Item> keyed(const Value::List& values) {
  std::map<std::string, int> uses_of_id;
  for (const Value& value : values) ++uses_of_id[value["id"].text()];
  std::vector<Item> items = items_of(values);
  for (Item& item : items) {
    const std::string& name = item.value["name"].text();
    const std::string& id = item.value["id"].text();
    if (item.key != name && !id.empty() && uses_of_id[id] == 1) item.key = name.empty() ? id : name + "#" + id;
  }
  return items;
}

// The same text for one item in two lists, even if its key is not.
std::string identity_of(const Value& value) {
  const std::string& id = value["id"].text();
  return id.empty() ? describe(Template(value)) : value["name"].text() + "#" + id;
}

std::vector<Item> items_acted_on(const Situation& situation, const MetricName& source) {
  const auto& lists = situation.state.step(source.step).lists;
  if (!lists.contains(source.metric)) return {};
  const std::vector<const StepPlan*> takers = takers_of_list(situation.plan, source);
  std::vector<Item> items = *lists.at(source.metric).items;
  std::erase_if(items, [&](const Item& item) {
    return std::ranges::none_of(takers, [&](const StepPlan* taker) {
      return any_result(situation.state, {taker}, item.key, [&](const HostProgress& one) {
        const bool is_past = only_catches_up(*taker) || (leaves_nothing_to_undo(*taker) && one.is_left_over());
        return one.is_open() || (one.changed() && !is_past);
      });
    });
  });
  return items;
}

}  // namespace

OrMissing<ItemsListed> list_to_record(const Situation& situation, const StepPlan& step) {
  const MetricName& source = *step.list_source();
  const OrMissing<Value> values = measured_list(situation, source);
  if (!values) return values.error();
  ItemsListed listed{source.metric};
  std::set<std::string> kept_keys;
  std::set<std::string> kept_identities;
  for (const Item& item : items_acted_on(situation, source)) {
    listed.items.push_back({item.key, to_json(item.value)});
    kept_keys.insert(item.key);
    kept_identities.insert(identity_of(item.value));
  }
  std::set<std::string> keys;
  for (Item& item : keyed(without_duplicates(values->items()))) {
    if (kept_identities.contains(identity_of(item.value))) continue;
    if (kept_keys.contains(item.key)) {
      if (item.value["id"].text().empty()) continue;
      item.key = identity_of(item.value);  // a namesake with another id
    }
    if (!keys.insert(item.key).second || kept_keys.contains(item.key)) {
      return MissingInput{fmt::format("{} has two items called {}", source.text(), item.key), source.step};
    }
    listed.items.push_back({item.key, to_json(item.value)});
  }
  return listed;
}

}  // namespace migrate::engine
