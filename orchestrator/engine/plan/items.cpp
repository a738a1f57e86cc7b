#include "orchestrator/engine/plan/items.hpp"

#include <map>

#include "base/json.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {

// A map is known by its `name` if no other item has the same, and otherwise by all its text.
std::vector<Item> items_of(const Value::List& values) {
  std::map<std::string, int> uses_of_name;
  for (const Value& value : values) ++uses_of_name[value["name"].text()];
  std::vector<Item> items;
  items.reserve(values.size());
  for (const Value& value : values) {
    const std::string& name = value["name"].text();
    const std::string& label = value.is_map() && uses_of_name[name] == 1 ? name : value.text();
    items.push_back({label.empty() ? to_json(value) : label, value});
  }
  return items;
}

std::vector<Item> recorded_items(const Texts& definition) {
  if (!definition.contains("for_each")) return {Item{}};
  const auto values = parse_json(definition.at("for_each"));
  if (!values) return {};
  if (const auto hosts = expand_nodes(value_in(definition, kHostItems)); hosts && values->is_map()) {
    return items_of(Value::list_of(*hosts).items());
  }
  std::vector<Item> items = items_of(values->items());
  // A key may be the item's text as it was written, which the recorded values are not.
  const Names keys = interpret({"", definition}).map_items.value_or(Names{});
  for (std::size_t index = 0; index < std::min(keys.size(), items.size()); ++index) items[index].key = keys[index];
  return items;
}

Item item_from_record(const std::string& key, const std::string& stored) {
  const auto value = parse_json(stored);
  return {key, value ? *value : Value(key)};
}

std::string stored_value(const Item& item) {
  return item.value.is_map() || item.value.is_list() ? describe(Template(item.value)) : "";
}

std::string values_used(const StepPlan& step, const Value& item) {
  std::string text;
  for (const Names& path : step.item_paths) {
    const Value* part = &item;
    for (const std::string& key : path) {
      const auto index = part->is_list() ? Value(key).number() : std::nullopt;
      const bool in_list = index && *index >= 0 && *index < static_cast<double>(part->items().size());
      part = in_list ? &part->items()[static_cast<std::size_t>(*index)] : &(*part)[key];
    }
    text += describe(Template(*part)) + "\n";
  }
  return text;
}

}  // namespace migrate::engine
