#include "steps/kubernetes/tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace migrate::steps::kubernetes {
namespace {

const Value kNothing;

Value changed_below(const Value& tree, Path& path, const std::function<Value(const Path&, Value)>& change) {
  if (tree.is_list()) {
    Value::List items;
    for (const Value& item : tree.items()) items.push_back(changed_below(item, path, change));
    return items;
  }
  if (!tree.is_map()) return tree;
  Value::Map entries;
  for (const auto& [key, value] : tree.entries()) {
    path.push_back(key);
    entries.emplace_back(key, changed_below(value, path, change));
    path.pop_back();
  }
  return change(path, std::move(entries));
}

// Variables, containers and volumes go by name, so that one more of them does not shift the rest.
void flatten(const Value& tree, const std::string& path, std::map<std::string, std::string>& lines) {
  for (const auto& [key, value] : tree.entries()) flatten(value, path.empty() ? key : path + "." + key, lines);
  const auto& items = tree.items();
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Value& name = items[index]["name"];
    const auto has_that_name = [&](const Value& item) { return item["name"] == name; };
    const bool is_named = name.is_scalar() && std::ranges::count_if(items, has_that_name) == 1;
    flatten(items[index], fmt::format("{}[{}]", path, is_named ? name.text() : std::to_string(index)), lines);
  }
  if (tree.is_scalar()) lines[path] = tree.text();
}

}  // namespace

Path path_of(std::string_view dotted) {
  const auto keys = split(dotted, '.');
  return {keys.begin(), keys.end()};
}

const Value& at(const Value& tree, std::string_view dotted) {
  const Value* part = &tree;
  for (const auto key : split(dotted, '.')) part = &(*part)[key];
  return *part;
}

Value nested(const Path& path, Value leaf) {
  for (auto key = path.rbegin(); key != path.rend(); ++key) leaf = Value(Value::Map{{*key, std::move(leaf)}});
  return leaf;
}

Value merged(const Value& tree, const Value& patch) {
  if (!patch.is_map()) return patch;
  Value result = tree.entries();
  for (const auto& [key, part] : patch.entries()) result.set(key, merged(tree[key], part));
  Value::Map entries = result.entries();
  std::erase_if(entries, [&](const auto& entry) {
    const Value* part = patch.find(entry.first);
    const bool only_removes = part != nullptr && !part->entries().empty() && entry.second.entries().empty();
    return part != nullptr && (part->is_null() || only_removes);
  });
  return entries;
}

bool shows(const Value& tree, const Value& patch) {
  if (!patch.is_map()) return tree == patch;
  return std::ranges::all_of(patch.entries(), [&](const auto& part) { return shows(tree[part.first], part.second); });
}

Value with_maps_changed(const Value& tree, const std::function<Value(const Path&, Value)>& change) {
  Path path;
  return changed_below(tree, path, change);
}

void visit_maps(const Value& tree, const std::function<void(const Path&, const Value&)>& visit) {
  with_maps_changed(tree, [&](const Path& path, Value map) {
    visit(path, map);
    return map;
  });
}

Value with_texts_changed(const Value& tree, const std::function<std::string(const std::string&)>& change) {
  if (tree.type() == Value::Type::text) return change(tree.text());
  if (tree.is_list()) {
    Value::List items;
    for (const Value& item : tree.items()) items.push_back(with_texts_changed(item, change));
    return items;
  }
  Value result = tree;
  for (const auto& [key, value] : tree.entries()) result.set(key, with_texts_changed(value, change));
  return result;
}

Names difference(const Value& before, const Value& after) {
  std::map<std::string, std::string> old_lines;
  std::map<std::string, std::string> new_lines;
  flatten(before, "", old_lines);
  flatten(after, "", new_lines);
  auto all = old_lines;
  all.insert(new_lines.begin(), new_lines.end());
  Names lines;
  for (const auto& [path, unused] : all) {
    const auto was = old_lines.find(path);
    const auto is = new_lines.find(path);
    if (was != old_lines.end() && is != new_lines.end() && was->second == is->second) continue;
    if (was != old_lines.end()) lines.push_back(printable(fmt::format("- {}: {}", path, was->second)));
    if (is != new_lines.end()) lines.push_back(printable(fmt::format("+ {}: {}", path, is->second)));
  }
  return lines;
}

const std::string& name_of(const Value& object) { return object["metadata"]["name"].text(); }

const std::string& namespace_of(const Value& object) { return object["metadata"]["namespace"].text(); }

const std::string& uid_of(const Value& object) { return object["metadata"]["uid"].text(); }

const std::string& annotation_of(const Value& object, std::string_view key) {
  return object["metadata"]["annotations"][key].text();
}

Value annotating(const std::string& key, Value text) {
  return nested({"metadata", "annotations", key}, std::move(text));
}

const Value& condition_of(const Value& object, std::string_view type) {
  for (const Value& condition : object["status"]["conditions"].items())
    if (condition["type"].text() == type && condition["status"].text() == "True") return condition;
  return kNothing;
}

const Value& controller_of(const Value& object) {
  for (const Value& owner : object["metadata"]["ownerReferences"].items())
    if (owner["controller"] == Value(true)) return owner;
  return kNothing;
}

std::string selector_of(const Value& labels) {
  Names terms;
  for (const auto& [key, value] : labels.entries()) terms.push_back(key + "=" + value.text());
  return join(terms, ",");
}

}  // namespace migrate::steps::kubernetes
