#include "inventory/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "inventory/node_set.hpp"
#include "inventory/references.hpp"

namespace migrate {
namespace {

constexpr std::size_t kMaxBytes = std::size_t{256} << 20;
constexpr std::size_t kMembershipBytes = 128;

// "gpu01:2222" and "[2001:db8::1]:2222" hold a port; "2001:db8::1" does not.
std::pair<std::string_view, std::string_view> split_port(std::string_view pattern) {
  static const Pattern with_port(R"(\A(?:\[([0-9A-Fa-f.]*:[0-9A-Fa-f.]*:.*)\]|((?:[^:\[]|\[[^\]]*\])+)):(\d{1,5})\z)");
  const auto parts = contains(pattern, ":") ? with_port.search(pattern) : std::nullopt;
  if (!parts) return {pattern, {}};
  return {(*parts)[(*parts)[1].empty() ? 2 : 1], (*parts)[3]};
}

}  // namespace

bool is_host_name(const std::string& name) {
  static const Pattern form(R"(\A(?:[\pL\pN_][\pL\pN\pM_.@+-]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[\w:.%]*)\z)");
  return form.found_in(name);
}

InventoryBuilder::InventoryBuilder(Diagnostics& diagnostics)
    : diagnostics_(diagnostics), earlier_errors_(diagnostics.errors().size()) {
  declare_group("all");
  declare_group("ungrouped");
}

void InventoryBuilder::declare_group(const std::string& group) { groups_[group].declared = true; }

InventoryBuilder::Group& InventoryBuilder::mention(const std::string& group, const Place& place) {
  Group& mentioned = groups_[group];
  if (!mentioned.named_at.file) mentioned.named_at = place;
  return mentioned;
}

bool InventoryBuilder::charge(std::size_t bytes, const Place& place) {
  if (bytes_ > kMaxBytes) return false;
  bytes_ += bytes;
  if (bytes_ > kMaxBytes) {
    diagnostics_.error(place,
                       fmt::format("the inventory's hosts and variables take more than {} MiB", kMaxBytes >> 20));
  }
  return bytes_ <= kMaxBytes;
}

void InventoryBuilder::add_child(const std::string& group, const std::string& child, const Place& place) {
  mention(child, place);
  groups_[group].children.push_back(child);
}

void InventoryBuilder::set_group_variables(const std::string& group, const Value::Map& variables, const Place& place) {
  Group& target = mention(group, place);
  for (const auto& [name, value] : variables) {
    if (name == "ansible_group_priority") {
      target.priority = parse_integer(value.text()).value_or(1);
    } else {
      target.variables[name] = value;
    }
  }
}

std::vector<std::string> InventoryBuilder::add_hosts(const std::string& group, std::string_view pattern,
                                                     const Value::Map& variables, const Place& place) {
  declare_group(group);
  if (bytes_ > kMaxBytes) return {};
  const auto [node_set, port] = split_port(pattern);
  Result<std::vector<std::string>> names = expand_nodes(node_set);
  if (!names) {
    diagnostics_.error(place, names.error().message);
    charge(kMaxBytes / 50, place);  // finding that out may have been much work
    return {};
  }
  if (!charge(names->size() * weight_of(variables).bytes, place)) return {};
  Group& target = groups_[group];
  for (const std::string& name : *names) {
    const bool known = positions_.contains(name);
    if (!known && !is_host_name(name)) {
      diagnostics_.error(place, fmt::format("'{}' cannot be a host's name", name),
                         "Use letters, digits, '.', '_' and '-'. The address can go in ansible_host.");
      return {};
    }
    if (!known && hosts_.size() == kMaxHosts) {
      diagnostics_.error(place, fmt::format("the inventory has more than {} hosts", kMaxHosts));
      bytes_ = kMaxBytes + 1;
      return {};
    }
    const std::size_t position = positions_.emplace(name, hosts_.size()).first->second;
    if (!known) hosts_.push_back({name});
    Member& host = hosts_[position];
    if (!known && !port.empty()) host.variables["ansible_port"] = *parse_integer(port);
    for (const auto& [key, value] : variables) host.variables[key] = value;
    if (group == "all" || group == "ungrouped") continue;
    host.grouped = true;
    target.hosts.push_back(position);
  }
  return std::move(*names);
}

// A group's depth is that of its longest line of parents.
bool InventoryBuilder::deepen(const std::string& group, std::size_t depth, std::vector<std::string>& path) {
  Group& own = groups_.at(group);
  if (const auto again = std::find(path.begin(), path.end(), group); again != path.end()) {
    diagnostics_.error(own.named_at,
                       fmt::format("groups contain each other: {} -> {}", join({again, path.end()}, " -> "), group));
    return false;
  }
  if (depth > kMaxNesting) {
    diagnostics_.error(own.named_at, fmt::format("groups are nested more than {} deep", kMaxNesting));
    return false;
  }
  if (own.depth >= depth) return true;
  own.depth = depth;
  path.push_back(group);
  const bool sound = std::all_of(own.children.begin(), own.children.end(),
                                 [&](const std::string& child) { return deepen(child, depth + 1, path); });
  path.pop_back();
  return sound;
}

// Its own hosts, then its children's, level by level.
std::vector<std::size_t> InventoryBuilder::members_of(const std::string& group) const {
  std::vector<const Group*> reached{&groups_.at(group)};
  std::set<const Group*> seen_groups;
  std::set<std::size_t> seen_hosts;
  std::vector<std::size_t> members;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const std::size_t position : reached[next]->hosts) {
      if (seen_hosts.insert(position).second) members.push_back(position);
    }
    for (const std::string& child : reached[next]->children) {
      if (seen_groups.insert(&groups_.at(child)).second) reached.push_back(&groups_.at(child));
    }
  }
  return members;
}

// From weakest to strongest: the groups' variables in the inventory, group_vars, the host's own, host_vars.
std::vector<Host> InventoryBuilder::hosts_with_variables(const std::vector<std::vector<const Group*>>& groups_of,
                                                         const VariableFiles& files) {
  std::vector<Host> hosts;
  for (const Member& member : hosts_) {
    const std::vector<const Group*>& groups = groups_of[hosts.size()];
    const Value::Map from_files = files("host_vars", member.name);
    std::map<std::string_view, const Value*> merged;
    const auto overlay = [&](const auto& variables) {
      for (const auto& [name, value] : variables) merged[name] = &value;
    };
    for (const Group* group : groups) overlay(group->variables);
    for (const Group* group : groups) overlay(group->from_files);
    overlay(member.variables);
    overlay(from_files);
    Value::Map variables;
    variables.reserve(merged.size());
    for (const auto& [name, value] : merged) variables.emplace_back(name, *value);
    hosts.push_back({member.name, with_references_resolved(member.name, std::move(variables))});
    if (!charge(weight_of(hosts.back().vars).bytes, {})) break;
  }
  return hosts;
}

std::optional<Inventory> InventoryBuilder::build(const VariableFiles& files) {
  std::vector<std::string> declared;
  for (const auto& [name, group] : groups_) {
    if (group.declared) declared.push_back(name);
  }
  for (const auto& [name, group] : groups_) {
    if (!group.declared && diagnostics_.errors().size() < 100) {
      diagnostics_.error(group.named_at, fmt::format("group '{}' is not defined", name),
                         fmt::format("Add a section [{}], even an empty one.{}", name, did_you_mean(name, declared)));
    }
    std::vector<std::string> path{"all"};
    if (name == "all" ? !std::all_of(group.children.begin(), group.children.end(),
                                     [&](const std::string& child) { return deepen(child, 1, path); })
                      : !deepen(name, 1, path)) {
      return std::nullopt;
    }
  }
  for (std::size_t position = 0; position < hosts_.size(); ++position) {
    groups_["all"].hosts.push_back(position);
    if (!hosts_[position].grouped && hosts_[position].name != kLocalHost)
      groups_["ungrouped"].hosts.push_back(position);
  }
  std::map<std::tuple<std::size_t, std::int64_t, std::string>, Group*> ranked;
  for (auto& [name, group] : groups_) ranked[{group.depth, group.priority, name}] = &group;
  Inventory::Groups names;
  std::vector<std::vector<const Group*>> groups_of(hosts_.size());
  for (const auto& [rank, group] : ranked) {
    const std::string& name = std::get<2>(rank);
    const std::vector<std::size_t> members = members_of(name);
    if (!charge(members.size() * kMembershipBytes, group->named_at)) return std::nullopt;
    if (!members.empty()) group->from_files = files("group_vars", name);
    std::vector<std::string>& listed = names[name];
    for (const std::size_t position : members) {
      listed.push_back(hosts_[position].name);
      groups_of[position].push_back(group);
    }
  }
  std::vector<Host> hosts = hosts_with_variables(groups_of, files);
  if (diagnostics_.errors().size() > earlier_errors_) return std::nullopt;
  return Inventory(std::move(hosts), names);
}

}  // namespace migrate
