#include "base/yaml.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate {

const YamlNode* YamlNode::find(std::string_view name) const {
  for (const YamlNode& child : children) {
    if (child.key == name) return &child;
  }
  return nullptr;
}

Value value_of(const YamlNode& node) {
  Value::List items;
  Value::Map entries;
  switch (node.type) {
    case Value::Type::null:
      return {};
    case Value::Type::boolean:
      return node.text == "true";
    case Value::Type::number:
      return Value::spelled_number(node.text);
    case Value::Type::text:
      return node.text;
    case Value::Type::list:
      for (const YamlNode& child : node.children) items.push_back(value_of(child));
      return items;
    case Value::Type::map:
      for (const YamlNode& child : node.children) entries.emplace_back(child.key, value_of(child));
  }
  return entries;
}

YamlNode node_of(const Value& value, const Place& place) {
  YamlNode node{.type = value.type(), .text = value.text(), .place = place, .key_place = place, .computed = true};
  for (const Value& item : value.items()) node.children.push_back(node_of(item, place));
  for (const auto& [key, entry] : value.entries()) node.children.emplace_back(node_of(entry, place)).key = key;
  return node;
}

Value number_or_text(std::string_view text) {
  const bool padded = text.size() > 1 && text[0] == '0' && text[1] != '.';
  return !padded && parse_number(text) ? Value::spelled_number(std::string(text)) : Value(text);
}

Weight weight_of(const Value& value) {
  Weight weight{sizeof(Value::Map::value_type) + value.text().size(), 1};
  const auto add = [&](const Value& part, std::size_t key_bytes) {
    const Weight own = weight_of(part);
    weight = {weight.bytes + own.bytes + key_bytes, std::max(weight.depth, own.depth + 1)};
  };
  for (const Value& item : value.items()) add(item, 0);
  for (const auto& [key, entry] : value.entries()) add(entry, key.size());
  return weight;
}

void refuse_unknown_keys(const YamlNode& map, const std::vector<std::string>& known, std::string_view what,
                         Diagnostics& diagnostics) {
  for (const YamlNode& child : map.children) {
    if (child.key.starts_with("x-") || has(known, child.key)) continue;
    std::string hint = did_you_mean(child.key, known);
    if (hint.empty() && child.is_null()) hint = "Inside { } a comma ends a value; put text with commas in quotes.";
    if (hint.empty()) hint = fmt::format("The keys are {}. Your own keys start with x-.", join(known, ", "));
    diagnostics.error(child.key_place, fmt::format("unknown key '{}' in {}", child.key, what), hint);
  }
}

}  // namespace migrate
