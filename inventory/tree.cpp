#include "inventory/tree.hpp"

// Ansible's YAML format, and the JSON of `ansible-inventory --list`.
#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "inventory/references.hpp"

namespace migrate {
namespace {

constexpr std::ptrdiff_t kMaxValues = 600'000;

Value::Map variables_of(const YamlNode& node, Diagnostics& diagnostics) {
  if (!node.is_map() && !node.is_null()) {
    diagnostics.error(node.place, fmt::format("'{}' must be a map of variables", node.key));
  }
  return value_of(node).entries();
}

// Calls `visit` with the name and the body of each member, whether they are a map, a list of names or one name.
void for_each_member(const YamlNode& members, Diagnostics& diagnostics,
                     const std::function<void(const std::string&, const Place&, const YamlNode&)>& visit) {
  if (members.is_scalar()) visit(members.text, members.place, {});
  for (const YamlNode& member : members.children) {
    if (members.is_map()) {
      visit(member.key, member.key_place, member);
    } else if (member.is_scalar()) {
      visit(member.text, member.place, {});
    } else if (const Value wrapped = value_of(member); unsafe_text(wrapped) != nullptr) {
      visit(unsafe_text(wrapped)->text(), member.place, {});
    } else {
      diagnostics.error(member.place, "expected a name", "To give it variables, write it as a key, without the '-'.");
    }
  }
}

void read_group(const std::string& group, const YamlNode& body, InventoryBuilder& builder) {
  Diagnostics& diagnostics = builder.diagnostics();
  const auto add_host = [&](const std::string& pattern, const Place& place, const YamlNode& variables) {
    builder.add_hosts(group, pattern, variables_of(variables, diagnostics), place);
  };
  builder.declare_group(group);
  if (body.is_list()) return for_each_member(body, diagnostics, add_host);
  if (body.is_scalar()) {
    return diagnostics.error(body.place, fmt::format("group '{}' must be a map of hosts, children and vars", group));
  }
  refuse_unknown_keys(body, {"hosts", "children", "vars"}, fmt::format("group '{}'", group), diagnostics);
  for (const YamlNode& part : body.children) {
    if (part.key == "hosts") for_each_member(part, diagnostics, add_host);
    if (part.key == "vars") builder.set_group_variables(group, variables_of(part, diagnostics), part.place);
    if (part.key != "children") continue;
    for_each_member(part, diagnostics, [&](const std::string& child, const Place& place, const YamlNode& inner) {
      builder.add_child(group, child, place);
      read_group(child, inner, builder);
    });
  }
}

}  // namespace

void read_tree_inventory(const Source& source, InventoryBuilder& builder) {
  Diagnostics& diagnostics = builder.diagnostics();
  const auto separates = [](char c) { return c == ',' || c == '[' || c == '{'; };
  if (std::count_if(source->text.begin(), source->text.end(), separates) > kMaxValues) {
    return diagnostics.error({source}, fmt::format("more than {} values in one file", kMaxValues));
  }
  std::optional<YamlNode> root;
  // JSON is YAML too, but a large cluster's is beyond what the YAML reader takes.
  if (const Result<Value> json = parse_json(source->text)) {
    root = node_of(*json, {source});
  } else if (source->path.ends_with(".json")) {
    diagnostics.error({source}, json.error().message);
  } else {
    root = parse_yaml(source, diagnostics, YamlDialect::ansible);
  }
  if (!root || root->is_null()) return;
  if (!root->is_map()) return diagnostics.error(root->place, "an inventory in YAML or JSON is a map of groups");
  if (const YamlNode* plugin = root->find("plugin"); plugin && plugin->is_scalar()) {
    return diagnostics.error(plugin->place, "only Ansible can run an inventory plugin",
                             "Save the output of 'ansible-inventory --list' as a .json file, and name that.");
  }
  for (const YamlNode& group : root->children) {
    if (group.key != "_meta") read_group(group.key, group, builder);
  }
  const YamlNode* meta = root->find("_meta");
  const YamlNode* hosts = meta ? meta->find("hostvars") : nullptr;
  if (!hosts) return;
  for_each_member(*hosts, diagnostics, [&](const std::string& name, const Place& place, const YamlNode& variables) {
    builder.add_hosts("all", name, variables_of(variables, diagnostics), place);
  });
}

}  // namespace migrate
