#include "steps/ib/identities.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace migrate::steps::ib {
namespace {

std::set<std::string> nodes_of(const CablePlan& plan) {
  std::set<std::string> nodes;
  for (const auto& cable : plan) nodes.insert({cable.near.node, cable.far.node});
  return nodes;
}

}  // namespace

std::string host_key(std::string_view host) { return to_lower(host.substr(0, host.find('.'))); }

std::set<std::string> hosts_to_ask(const std::set<std::string>& hosts, const Fabric& fabric, const CablePlan& plan) {
  const NodeNames names(fabric);
  std::set<Guid> planned;
  std::set<std::string> named;
  std::set<std::string> unmatched;
  bool has_guids = false;
  for (const auto& node : nodes_of(plan)) {
    const auto& found = names.find(node);
    planned.insert(found.begin(), found.end());
    const bool is_switch = found.size() == 1 && fabric.nodes.at(found.front()).is_switch();
    has_guids = has_guids || (guid_in(node) && !is_switch);
    if (const auto adapter = adapter_name(node)) {
      named.insert(host_key(adapter->host));
      if (found.size() != 1) unmatched.insert(host_key(adapter->host));
    }
  }
  const bool has_strangers = std::ranges::any_of(fabric.nodes, [&](const auto& entry) {
    return !entry.second.is_switch() && !entry.second.is_internal() && !planned.contains(entry.first);
  });
  std::set<std::string> asked;
  for (const auto& host : hosts) {
    const std::string key = host_key(host);
    if (named.contains(key) ? has_strangers && unmatched.contains(key) : has_guids) asked.insert(host);
  }
  return asked;
}

bool add_own_adapters(const std::string& host, const PortStatuses& ports, Identities& identities) {
  bool added = false;
  for (const auto& status : ports) {
    const auto guid = parse_guid(status.node_guid);
    if (!guid || *guid == 0 || status.link_layer != "InfiniBand") continue;
    identities[*guid] = {host.substr(0, host.find('.')), printable(status.port.device)};
    added = true;
  }
  return added;
}

void add_numbered_adapters(const Fabric& fabric, const CablePlan& plan, Identities& identities) {
  const NodeNames names(fabric, identities);
  std::set<Guid> planned;
  std::map<std::string, std::map<std::string, AdapterName>> unmatched;  // by host and device
  for (const auto& node : nodes_of(plan)) {
    const auto& found = names.find(node);
    planned.insert(found.begin(), found.end());
    if (const auto adapter = adapter_name(node); adapter && found.empty())
      unmatched[host_key(adapter->host)][to_lower(adapter->device)] = *adapter;
  }
  std::map<std::string, std::multimap<std::int64_t, Guid>> numbered;  // by host
  for (const auto& [guid, node] : fabric.nodes) {
    const auto adapter = adapter_name(node.description);
    if (!adapter || identities.contains(guid) || planned.contains(guid)) continue;
    if (const auto device = to_lower(adapter->device); device.starts_with("hca-"))
      numbered[host_key(adapter->host)].emplace(parse_integer(device.substr(4)).value_or(0), guid);
  }
  for (const auto& [host, guids] : numbered) {
    const auto& devices = unmatched[host];
    if (devices.size() != guids.size()) continue;
    auto device = devices.begin();
    for (const auto& [number, guid] : guids) identities[guid] = (device++)->second;
  }
}

}  // namespace migrate::steps::ib
