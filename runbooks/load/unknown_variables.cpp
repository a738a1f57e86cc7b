#include "runbooks/load/unknown_variables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/flag.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate::load {
namespace {

class Search {
 public:
  Search(const Variables& variables, bool is_strict) : variables_(variables), is_strict_(is_strict) {}

  void look_in(const YamlNode& map, const Names& path) {
    Names known = declared_in(path);
    // A map that is handed on whole is checked where it arrives, unless its keys are all declared.
    if (is_handed_on(path) && (!is_strict_ || known.empty())) return;
    append(known, used_in(path));
    for (const YamlNode& child : map.children) {
      Names inner = path;
      inner.push_back(child.key);
      if (!has(known, child.key)) {
        note(child, join(inner, "."), known);
      } else if (is_a_flag_by_default(inner)) {
        check_flag(child, join(inner, "."));
      } else if (child.is_map()) {
        look_in(child, inner);
      }
    }
  }

  void look_in_entries(const YamlNode& list, const std::string& declared_by) {
    const Names known = declared_in({declared_by});
    for (const YamlNode& entry : list.children) {
      if (!entry.is_map()) continue;
      for (const YamlNode& child : entry.children) {
        const std::string name = fmt::format("{}[].{}", list.key, child.key);
        if (!has(known, child.key)) note(child, name, known);
        // An entry's null stands for the default.
        if (!child.is_null() && is_a_flag_by_default({declared_by, child.key})) check_flag(child, name);
      }
    }
  }

  std::vector<Diagnostic> found;

 private:
  bool is_handed_on(Names path) const {
    for (; !path.empty(); path.pop_back()) {
      if (variables_.used().contains(path)) return true;
    }
    return variables_.used().contains(path);
  }

  // What the sources before the last have there.
  std::vector<const YamlNode*> defaults_at(const Names& path) const {
    std::vector<const YamlNode*> nodes;
    for (const YamlNode& source : std::span(variables_.sources()).first(variables_.sources().size() - 1)) {
      const YamlNode* node = &source;
      for (const std::string& key : path) node = node == nullptr ? nullptr : node->find(key);
      if (node != nullptr) nodes.push_back(node);
    }
    return nodes;
  }

  Names declared_in(const Names& path) const {
    Names keys;
    for (const YamlNode* node : defaults_at(path)) {
      if (!node->is_map()) continue;
      for (const YamlNode& child : node->children) keys.push_back(child.key);
    }
    return keys;
  }

  bool is_a_flag_by_default(const Names& path) const {
    const auto nodes = defaults_at(path);
    return !nodes.empty() && nodes.back()->type == Value::Type::boolean;
  }

  // Any other value is neither true nor false to a `when`, which would switch its step off unseen.
  void check_flag(const YamlNode& node, const std::string& name) {
    if (node.is_scalar() && (parse_flag(node.text) || contains(node.text, "${{"))) return;
    found.push_back({node.key_place, fmt::format("'{}' is neither true nor false", name), "Write true or false."});
  }

  Names used_in(const Names& path) const {
    Names keys;
    for (const Names& used : variables_.used()) {
      if (used.size() > path.size() && std::equal(path.begin(), path.end(), used.begin()))
        keys.push_back(used[path.size()]);
    }
    return keys;
  }

  void note(const YamlNode& node, const std::string& name, const Names& known) {
    if (node.key.starts_with("x-")) return;
    const std::string nearest = did_you_mean(node.key, known);
    found.push_back({node.key_place, fmt::format("unknown key '{}', which has no effect", name),
                     nearest.empty() ? "Remove it, or begin its name with x- if it is a note of your own."
                                     : std::string(trim(nearest))});
  }

  const Variables& variables_;
  bool is_strict_;
};

}  // namespace

std::vector<Diagnostic> check_variables(const Record* check_vars, const Variables& variables,
                                        Diagnostics& diagnostics) {
  if (variables.sources().size() < 2) return {};
  const YamlNode& last = variables.sources().back();
  const bool is_strict = check_vars != nullptr && check_vars->text("unknown") == "error";
  Search search(variables, is_strict);
  search.look_in(last, {});
  if (check_vars != nullptr) {
    for (const Setting& setting : check_vars->settings("entries")) {
      if (const YamlNode* list = last.find(setting.name)) search.look_in_entries(*list, describe(setting.value));
    }
  }
  if (!is_strict) return std::move(search.found);
  for (const Diagnostic& unknown : search.found) diagnostics.error(unknown.place, unknown.message, unknown.hint);
  return {};
}

}  // namespace migrate::load
