#include "orchestrator/discovery/drafts/cables.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "orchestrator/discovery/hardware.hpp"
#include "steps/ib/cabling.hpp"
#include "steps/ib/identities.hpp"
#include "steps/ib/unproven.hpp"

namespace migrate::discovery {
namespace {

namespace ib = steps::ib;

constexpr std::size_t kMostShown = 5;

ib::NodeNames names_on(const Subnet& subnet, const Cluster& colo) {
  ib::Identities identities;
  for (const auto* nodes : {&colo.nodes, &subnet.managers}) {
    for (const Node& node : *nodes) {
      if (node.machine) ib::add_own_adapters(node.host.name, node.machine->ports, identities);
    }
  }
  return ib::NodeNames(subnet.fabric, identities);
}

// The plan would otherwise bless a narrow or slow link for good.
void mark_slow_links(Draft& draft, const ib::Fabric& fabric, const ib::NodeNames& names) {
  std::vector<double> rates;
  for (const ib::End& end : fabric.cables()) rates.push_back(fabric.links.at(end).rate.gbps);
  const double usual = commonest(rates).value_or(0);
  Names slow;
  for (const ib::End& end : fabric.cables()) {
    const ib::LinkRate& rate = fabric.links.at(end).rate;
    if (rate.gbps < usual) slow.push_back(fmt::format("{} at {}", ib::describe(fabric, names, end), rate.spelling));
  }
  if (slow.empty()) return;
  draft.odd(fmt::format("slower than most links and recorded so: {}. Correct each rate that is not by design",
                        join(abridged(slow, kMostShown), " / ")));
}

// A cable that is out has no row, so nothing would ever miss it.
void mark_absent_cables(Draft& draft, const ib::Fabric& fabric, const ib::NodeNames& names, const Cluster& colo) {
  std::map<std::string, std::size_t> cables;
  for (const ib::End& end : fabric.cables()) {
    if (const auto adapter = names.adapter(end.node)) ++cables[ib::host_key(adapter->host)];
  }
  const std::size_t rails = usual_rails(colo.nodes).devices.size();
  Draft::HostsByOddity oddities;
  for (const Node& node : colo.nodes) {
    const std::size_t found = cables[ib::host_key(node.host.name)];
    if (found < std::max<std::size_t>(rails, 1))
      oddities[fmt::format("too few cables on this fabric ({}). Add the rows that are missing", found)].push_back(
          node.host.name);
  }
  draft.odd_hosts(oddities);
}

// Nodes that have the same adapters on the same switches should pair them alike. Those that differ from most do not.
void mark_crossed_rails(Draft& draft, const ib::Fabric& fabric, const ib::NodeNames& names) {
  using SwitchByAdapter = std::map<std::string, ib::Guid>;
  std::map<std::string, SwitchByAdapter> by_host;
  for (const ib::End& end : fabric.cables()) {
    if (const auto adapter = names.adapter(end.node))
      by_host[adapter->host][fmt::format("{}:{}", adapter->device, end.port)] = fabric.links.at(end).peer.node;
  }
  using Parts = std::pair<Names, std::multiset<ib::Guid>>;
  std::map<Parts, std::map<SwitchByAdapter, Names>> pairings_by_parts;
  for (const auto& [host, pairing] : by_host) {
    Parts parts;
    for (const auto& [adapter, leaf] : pairing) {
      parts.first.push_back(adapter);
      parts.second.insert(leaf);
    }
    pairings_by_parts[parts][pairing].push_back(host);
  }
  Draft::HostsByOddity oddities;
  for (const auto& [parts, pairings] : pairings_by_parts) {
    std::size_t all = 0;
    for (const auto& [pairing, hosts] : pairings) all += hosts.size();
    for (const auto& [pairing, hosts] : pairings) {
      if (2 * hosts.size() <= all)
        append(oddities["the adapters go to other switches than those of its neighbours. Are rails crossed?"], hosts);
    }
  }
  draft.odd_hosts(oddities);
}

}  // namespace

Draft draft_cables(const Subnet& subnet, const Cluster& colo) {
  const ib::NodeNames names = names_on(subnet, colo);
  Draft draft("cables.csv");
  draft.to_decide(
      "this plan is UNPROVEN. It shows the fabric as it is cabled now with any mistakes. Check it against "
      "the design and sign it off: migrate attest phase2 cable-plan");
  if (!subnet.has_gpu_nodes) draft.guessed("that this is the compute fabric. It was read from the login host");
  if (!subnet.is_whole) draft.odd("a switch or an adapter did not answer. What lies behind it is missing");
  mark_slow_links(draft, subnet.fabric, names);
  mark_absent_cables(draft, subnet.fabric, names, colo);
  mark_crossed_rails(draft, subnet.fabric, names);
  const std::string plan = ib::write_cable_plan(subnet.fabric, names);
  const char* last_cell = ib::kProofColumn;
  for (const auto row : split_lines(plan))
    draft.add(fmt::format("{},{}", row, std::exchange(last_cell, ib::kUnproven)));
  return draft;
}

}  // namespace migrate::discovery
