#include "inventory/inventory.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"

namespace migrate {
namespace {

constexpr std::size_t kMaxTerms = 5000;

}  // namespace

Inventory::Inventory() : Inventory({}, {}) {}

Inventory::Inventory(std::vector<Host> hosts, const Groups& groups) : hosts_(std::move(hosts)) {
  Members everyone;
  for (std::size_t position = 0; position < hosts_.size(); ++position) {
    positions_.emplace(hosts_[position].name, position);
    if (hosts_[position].name != kLocalHost) everyone.push_back(position);
  }
  const auto [local, added] = positions_.emplace(kLocalHost, hosts_.size());
  if (added) hosts_.push_back({std::string(kLocalHost), {}});
  hosts_[local->second].vars.set("ansible_connection", "local");
  for (const auto& [group, names] : groups) {
    Members& members = groups_[group];
    for (const std::string& name : names) {
      if (const auto found = positions_.find(name); found != positions_.end()) members.push_back(found->second);
    }
  }
  groups_["all"] = std::move(everyone);
}

const Host* Inventory::find(std::string_view name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &hosts_[found->second];
}

Error Inventory::unknown(std::string_view name) const {
  std::vector<std::string> names;
  names.reserve(groups_.size() + hosts_.size());
  for (const auto& group : groups_) names.push_back(group.first);
  for (const Host& host : hosts_) names.push_back(host.name);
  return {fmt::format("there is no host or group '{}'.{}", name,
                      name == "localhost" ? " The controller is called 'local'." : did_you_mean(name, names))};
}

// A wildcard or a ~regular expression, over the names of groups and of hosts.
Result<Inventory::Members> Inventory::match_pattern(std::string_view term) const {
  const std::string written(term);
  const bool wildcard = !term.starts_with('~');
  const Result<Pattern> expression = Pattern::compile(wildcard ? "" : "\\A(?:" + written.substr(1) + ")");
  if (!expression) return Error{fmt::format("'{}' is {}", term, expression.error().message)};
  const auto matches = [&](const std::string& name) {
    return wildcard ? fnmatch(written.c_str(), name.c_str(), FNM_NOESCAPE) == 0 : expression->found_in(name);
  };
  Members members;
  for (const auto& [name, group] : groups_) {
    if (matches(name)) append(members, group);
  }
  for (const std::size_t position : groups_.at("all")) {
    if (matches(hosts_[position].name)) members.push_back(position);
  }
  std::erase(members, positions_.find(kLocalHost)->second);
  if (members.empty()) return Error{fmt::format("'{}' matches no host", term)};
  return members;
}

Result<Inventory::Members> Inventory::match_node_set(std::string_view term) const {
  const Result<std::vector<std::string>> names = expand_nodes(term);
  if (!names) return names.error();
  Members members;
  std::vector<std::string> absent;
  for (const std::string& name : *names) {
    if (const auto host = positions_.find(name); host != positions_.end()) {
      members.push_back(host->second);
    } else if (const auto group = groups_.find(name); group != groups_.end()) {
      append(members, group->second);
    } else {
      absent.push_back(name);
    }
  }
  if (absent.size() == 1) return unknown(absent[0]);
  if (!absent.empty()) return Error{fmt::format("the inventory does not have {}", fold_nodes(absent))};
  return members;
}

// To Ansible gpu[1] is the second host of the group gpu; as a node set it is gpu1.
Result<Inventory::Members> Inventory::match_brackets(std::string_view term) const {
  static const Pattern subscript(R"(\A([^\[]+)\[(-?(?:0|[1-9]\d{0,8}))(:(0|[1-9]\d{0,8})?)?\]\z)");
  Result<Members> named = match_node_set(term);
  const auto parts = subscript.search(term);
  const auto group = parts ? groups_.find((*parts)[1]) : groups_.end();
  if (group == groups_.end()) return named;
  const auto size = static_cast<std::int64_t>(group->second.size());
  std::int64_t first = *parse_integer((*parts)[2]);
  if (first < 0) first += size;
  const std::int64_t last = (*parts)[3].empty() ? first : parse_integer((*parts)[4]).value_or(size);
  if (first < 0 || first >= size || last < first) {
    return named ? named
                 : Error{fmt::format("'{}' is outside the group, which has {}", term,
                                     count_of(group->second.size(), "host"))};
  }
  Members slice(group->second.begin() + first, group->second.begin() + std::min(last + 1, size));
  if (!named || *named == slice) return slice;
  const auto folded = [&](const Members& members) {
    std::vector<std::string> names;
    for (const std::size_t position : members) names.push_back(hosts_[position].name);
    return fold_nodes(names);
  };
  return Error{fmt::format("'{}' is {} as a node set but {} as positions in the group; write one of those", term,
                           folded(*named), folded(slice))};
}

Result<Inventory::Members> Inventory::match(std::string_view term) const {
  if (const auto host = positions_.find(term); host != positions_.end()) return Members{host->second};
  if (term.starts_with('@')) term.remove_prefix(1);
  if (const auto group = groups_.find(term); group != groups_.end()) return group->second;
  if (term.find_first_of("~*?") != std::string_view::npos) return match_pattern(term);
  if (term.find_first_of("[]") != std::string_view::npos) return match_brackets(term);
  return unknown(term);
}

// As in Ansible: the plain terms are united, then those with & narrow the result and those with ! leave it.
Result<std::vector<const Host*>> Inventory::select(std::string_view selector) const {
  std::vector<std::string_view> terms;
  for (const std::string_view part : split_outside_brackets(selector, ", \t\n")) {
    const bool address = find(part) || find(part.substr(1));  // IPv6
    for (const std::string_view term : split_outside_brackets(part, address ? "" : ":")) terms.push_back(term);
  }
  if (terms.empty()) return Error{"the selector is empty"};
  if (terms.size() > kMaxTerms) return Error{fmt::format("a selector may have at most {} terms", kMaxTerms)};
  const auto narrows = [](std::string_view term) { return term[0] == '&' || term[0] == '!'; };
  if (std::all_of(terms.begin(), terms.end(), narrows)) terms.emplace_back("all");
  std::vector<char> wanted(hosts_.size());
  std::vector<char> dropped(hosts_.size());
  for (const std::string_view term : terms) {
    const Result<Members> members = match(term.substr(narrows(term) ? 1 : 0));
    if (!members) return members.error();
    if (term[0] == '&') {
      std::vector<char> narrowed(hosts_.size(), 1);
      for (const std::size_t position : *members) narrowed[position] = dropped[position];
      dropped = std::move(narrowed);
    } else {
      for (const std::size_t position : *members) (term[0] == '!' ? dropped : wanted)[position] = 1;
    }
  }
  std::vector<const Host*> selected;
  for (std::size_t position = 0; position < hosts_.size(); ++position) {
    if (wanted[position] && !dropped[position]) selected.push_back(&hosts_[position]);
  }
  if (selected.empty()) {
    return Error{fmt::format("'{}' matches no host{}", selector, hosts_.size() == 1 ? "; the inventory has none" : "")};
  }
  return selected;
}

}  // namespace migrate
