#include "runbooks/load/variables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"

namespace migrate::load {
namespace {

constexpr std::size_t kMaxExpandedBytes = std::size_t{32} << 20;

// Maps are merged key by key; anything else replaces.
void merge(YamlNode& into, const YamlNode& from) {
  std::map<std::string, std::size_t> positions;
  for (const YamlNode& child : into.children) positions.emplace(child.key, positions.size());
  for (const YamlNode& child : from.children) {
    const auto found = positions.find(child.key);
    if (found == positions.end()) {
      into.children.push_back(child);
    } else if (YamlNode& held = into.children[found->second]; held.is_map() && child.is_map()) {
      merge(held, child);
    } else {
      held = child;
    }
  }
}

Error absent(const std::string& name, const std::string& key, const std::vector<std::string>& keys) {
  return {fmt::format("{}.{} is not defined.{}", name, key, did_you_mean(key, keys))};
}

}  // namespace

Result<Value> descend(const Value& value, std::span<const std::string> path, std::string name) {
  const Value* part = &value;
  for (const std::string& key : path) {
    const Value* next = part->find(key);
    if (!next) {
      std::vector<std::string> keys;
      for (const auto& entry : part->entries()) keys.push_back(entry.first);
      return absent(name, key, keys);
    }
    part = next;
    name += "." + key;
  }
  return *part;
}

Variables::Variables(const YamlNode* declared, Diagnostics& diagnostics) : diagnostics_(diagnostics) {
  if (!declared) return;
  for (const YamlNode& source : declared->is_list() ? std::span(declared->children) : std::span(declared, 1)) {
    merge_source(source);
  }
}

void Variables::merge_source(const YamlNode& source) {
  last_file_ = source.is_scalar() ? source.text : file_name(source.place.file->path);
  const std::optional<YamlNode> map =
      source.is_scalar() ? read_yaml(path_beside(source.place.file->path, source.text), source.place, diagnostics_)
                         : source;
  if (map && (map->is_map() || map->is_null())) return merge(root_, sources_.emplace_back(*map));
  if (map) diagnostics_.error(map->place, "variables must be a map of names to values");
  incomplete_ = true;
}

void Variables::check_all() { variable(root_, {}); }

std::optional<Value> Variables::value(const YamlNode& node) {
  const std::optional<Template> source = to_template(node);
  if (!source) return std::nullopt;
  const std::vector<Reference> references = references_in(*source);
  for (const Reference& reference : references) {
    diagnostics_.error(reference.place, reference.text() + " is known only while a step runs",
                       "Use it in a step's 'env', 'with' or 'when'. Elsewhere only vars.X can be looked up.");
  }
  return references.empty() ? std::optional(*expand(*source, nullptr)) : std::nullopt;
}

std::optional<Template> Variables::to_template(const YamlNode& node) {
  if (node.computed || (node.children.empty() && !contains(node.text, "${{"))) {
    return Template{value_of(node), node.place};
  }
  if (node.is_scalar()) return scan(node);
  Template::List items;
  Template::Map entries;
  for (const YamlNode& child : node.children) {
    std::optional<Template> part = to_template(child);
    if (part && node.is_list()) items.push_back(std::move(*part));
    if (part && node.is_map()) entries.emplace_back(child.key, std::move(*part));
  }
  if (items.size() + entries.size() < node.children.size()) return std::nullopt;
  return node.is_list() ? Template{std::move(items), node.place} : Template{std::move(entries), node.place};
}

std::optional<Template> Variables::scan(const YamlNode& scalar) {
  Template::Text parts{std::string()};
  std::string_view rest = scalar.text;
  bool sound = true;
  for (std::size_t start = rest.find("${{"); start != std::string_view::npos; start = rest.find("${{")) {
    const std::size_t end = rest.find("}}", start);
    if (end == std::string_view::npos) {
      diagnostics_.error(scalar.place, "'${{' is never closed", "End it with '}}'.");
      return std::nullopt;
    }
    const std::string_view expression = trim(rest.substr(start + 3, end - start - 3));
    std::optional<Template> found = evaluate(expression, scalar.place);
    if (end + 2 - start == scalar.text.size()) return found;
    std::get<std::string>(parts.back()) += rest.substr(0, start);
    rest.remove_prefix(end + 2);
    if (!found) {
      sound = false;
    } else if (auto* reference = std::get_if<Reference>(&found->node)) {
      parts.emplace_back(std::move(*reference));
      parts.emplace_back(std::string());
    } else if (const Value& value = std::get<Value>(found->node); value.is_scalar()) {
      std::get<std::string>(parts.back()) += value.text();
    } else {
      diagnostics_.error(scalar.place, fmt::format("{} {}, so it cannot be part of a text", expression,
                                                   value.is_null() ? "has no value" : "is not a single value"));
      sound = false;
    }
  }
  if (!sound) return std::nullopt;
  std::string& last = std::get<std::string>(parts.back()).append(rest);
  return parts.size() == 1 ? Template{Value(std::move(last)), scalar.place} : Template{std::move(parts), scalar.place};
}

std::optional<Template> Variables::evaluate(std::string_view expression, const Place& place) {
  static const Pattern dotted(R"(\A[\pL\pN_-]+(\.[\pL\pN_/:-]+)*\z)");
  // The first five are in the order of Reference::Root.
  static const std::vector<std::string> roots{"host", "item", "secrets", "steps", "downtime", "vars", "wave", "all"};
  if (expression == "'${{'") return Template{Value("${{"), place};
  const std::vector<std::string_view> words = split(expression, '.');
  const auto root = std::find(roots.begin(), roots.end(), words[0]);
  std::vector<std::string> path(words.begin() + 1, words.end());
  const bool of_a_step = words[0] == "steps" || words[0] == "all";
  const bool complete =
      words[0] == "item" || (words[0] == "secrets" ? path.size() == 1 : path.size() >= (of_a_step ? 2 : 1));
  if (!dotted.found_in(expression) || root == roots.end() || !complete ||
      (*root == "downtime" && expression != "downtime.so_far")) {
    diagnostics_.error(place, fmt::format("'{}' is not something to look up", expression),
                       "${{ }} computes nothing: it takes vars.X, wave.X, host.X, item, secrets.X or steps.ID.METRIC." +
                           did_you_mean(words[0], roots));
    return std::nullopt;
  }
  if (*root == "vars" || *root == "wave") {
    std::optional<Value> value = *root == "vars" ? look_up(path, place) : look_up_in_wave(path, place);
    return value ? std::optional(Template{std::move(*value), place}) : std::nullopt;
  }
  if (of_a_step) path = {path[0], join({path.begin() + 1, path.end()}, ".")};
  if (*root == "all")
    return Template{Reference{.root = Reference::Root::steps, .path = std::move(path), .place = place, .all = true},
                    place};
  return Template{Reference{static_cast<Reference::Root>(root - roots.begin()), std::move(path), place}, place};
}

void Variables::enter_wave(const Value::List* all, const Value* wave) {
  waves_ = all;
  wave_ = wave;
}

// A key that only some waves have is null in the others, as every key is when there are no waves.
std::optional<Value> Variables::look_up_in_wave(std::span<const std::string> path, const Place& place) {
  if (waves_ == nullptr) {
    diagnostics_.error(place, "'wave' has a value only in a phase with 'waves'");
    return std::nullopt;
  }
  if (wave_ == nullptr) return Value();
  Result<Value> own = descend(*wave_, path, "wave");
  if (own) return std::move(*own);
  const auto has_it = [&](const Value& other) { return static_cast<bool>(descend(other, path, "wave")); };
  if (std::ranges::any_of(*waves_, has_it)) return Value();
  diagnostics_.error(place, own.error().message);
  return std::nullopt;
}

// Only what the path names is resolved, so that one entry of a map may refer to another.
std::optional<Value> Variables::look_up(std::span<const std::string> path, const Place& place) {
  if (expanded_bytes_ > kMaxExpandedBytes) return std::nullopt;
  used_.emplace(path.begin(), path.end());
  const YamlNode* node = &root_;
  std::string name = "vars";
  for (; !path.empty() && node->is_map(); path = path.subspan(1)) {
    const YamlNode* next = node->find(path[0]);
    if (!next) {
      std::vector<std::string> keys;
      keys.reserve(node->children.size());
      for (const YamlNode& child : node->children) keys.push_back(child.key);
      if (!incomplete_) diagnostics_.error(place, absent(name, path[0], keys).message);
      return std::nullopt;
    }
    node = next;
    name += "." + path[0];
  }
  const std::optional<Value> whole = variable(*node, place);
  if (!whole) return std::nullopt;
  const Weight weight = weight_of(*whole);
  expanded_bytes_ += weight.bytes;
  Result<Value> part = descend(*whole, path, name);
  if (expanded_bytes_ > kMaxExpandedBytes) {
    part = Error{fmt::format("variables expand to more than {} MiB", kMaxExpandedBytes >> 20)};
  } else if (weight.depth > kMaxNesting) {
    part = Error{fmt::format("{} is nested more than {} deep", name, kMaxNesting)};
  }
  if (!part) diagnostics_.error(place, part.error().message);
  return part ? std::optional(std::move(*part)) : std::nullopt;
}

std::optional<Value> Variables::variable(const YamlNode& node, const Place& used_at) {
  if (const auto known = resolved_.find(&node); known != resolved_.end()) return known->second;
  if (const auto again = std::find(resolving_.begin(), resolving_.end(), &node); again != resolving_.end()) {
    std::string circle;
    for (auto link = again; link != resolving_.end(); ++link) circle += (*link)->key + " -> ";
    diagnostics_.error(used_at, "variables refer to each other in a cycle: " + circle + node.key);
    return std::nullopt;
  }
  if (resolving_.size() > kMaxNesting) {
    diagnostics_.error(used_at, fmt::format("variables refer to each other more than {} deep", kMaxNesting));
    return std::nullopt;
  }
  resolving_.push_back(&node);
  std::optional<Value> result = value(node);
  resolving_.pop_back();
  return resolved_[&node] = std::move(result);
}

}  // namespace migrate::load
