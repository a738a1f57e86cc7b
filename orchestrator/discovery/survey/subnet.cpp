#include "orchestrator/discovery/survey/subnet.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "orchestrator/discovery/hardware.hpp"
#include "orchestrator/discovery/survey/reach.hpp"
#include "steps/ib/identities.hpp"
#include "steps/ib/sminfo.hpp"

namespace migrate::discovery {
namespace {

using namespace steps::ib;

constexpr std::size_t kNodesTried = 3;
constexpr std::size_t kMostManagers = 16;

struct Viewpoint {
  const discovery::Node* node;
  LocalPort port;
};

std::optional<LocalPort> first_rail(const discovery::Node& node) {
  const Rails rails = node.machine ? rails_of(*node.machine) : Rails();
  if (rails.link_layer != "InfiniBand") return std::nullopt;
  const auto ports = parse_ports({rails.devices.front()});
  return ports ? std::optional(ports->front()) : std::nullopt;
}

std::vector<Viewpoint> viewpoints(const Cluster& colo) {
  std::vector<Viewpoint> all;
  if (usual_rails(colo.nodes).link_layer == "Ethernet") return all;
  for (const discovery::Node& node : colo.nodes) {
    if (const auto port = first_rail(node); port && all.size() < kNodesTried) all.push_back({&node, *port});
  }
  if (const auto port = first_rail(colo.login)) all.push_back({&colo.login, *port});
  return all;
}

Names manager_hosts(const Names& lids, const Host& from, const LocalPort& port, Account account, const Ask& ask) {
  static const Pattern description(R"(^Node Description:\.*(.*))");
  Names queries;
  for (const std::string& lid : lids) {
    if (queries.size() < kMostManagers) queries.push_back("smpquery@" + lid);
  }
  const Survey survey = read_fabric_survey(ask({ask_the_fabric(from, account, port, queries)}).front());
  Names hosts;
  for (const std::string& query : queries) {
    const auto output = survey.output(query, port);
    const auto found = output ? description.search(*output) : std::nullopt;
    if (!found || steps::ib::Node{.description = std::string((*found)[1])}.is_unnamed()) continue;
    const auto adapter = adapter_name((*found)[1]);
    if (adapter && is_plain_name(adapter->host) && !has(hosts, adapter->host)) hosts.push_back(adapter->host);
  }
  return hosts;
}

const discovery::Node* find_host(const Cluster& cluster, const std::string& name) {
  const auto is_it = [&](const discovery::Node& node) { return host_key(node.host.name) == host_key(name); };
  if (is_it(cluster.login)) return &cluster.login;
  const auto found = std::ranges::find_if(cluster.nodes, is_it);
  return found == cluster.nodes.end() ? nullptr : &*found;
}

}  // namespace

Result<Subnet> read_subnet(const Cluster& colo, Account account, const Ask& ask) {
  std::optional<Error> first_error;
  for (const auto& [node, port] : viewpoints(colo)) {
    const Survey survey =
        read_fabric_survey(ask({ask_the_fabric(node->host, account, port, {"ibnetdiscover"})}).front());
    auto fabric = survey.read("ibnetdiscover", port, read_ibnetdiscover);
    if (fabric) {
      return Subnet{.fabric = std::move(*fabric),
                    .seen_from = *node,
                    .is_whole = unanswered_queries(survey.find("ibnetdiscover", port)->err).empty(),
                    .has_gpu_nodes = node != &colo.login};
    }
    if (!first_error) first_error = Error{fmt::format("on {}, {}", node->host.name, fabric.error().message)};
  }
  return first_error.value_or(Error{"no host that was read has an InfiniBand link"});
}

void find_managers(Subnet& subnet, const Facts& facts, Account account, const Ask& ask) {
  const Host& from = subnet.seen_from.host;
  const LocalPort port = first_rail(subnet.seen_from).value_or(LocalPort());
  const auto lids = read_fabric_survey(ask({ask_the_fabric(from, account, port, {"saquery"})}).front())
                        .read("saquery", port, read_manager_lids);
  if (!lids) return;
  subnet.manager_count = lids->size();
  Cluster others{.login = facts.colo.login};
  for (const std::string& name : manager_hosts(*lids, from, port, account, ask)) {
    if (const auto* known = find_host(facts.colo, name)) {
      subnet.managers.push_back(*known);
    } else if (find_host(facts.cloud, name) == nullptr) {
      others.nodes.push_back({{name, facts.colo.login.host.vars}});
    }
  }
  choose_route(others, ask);
  read_machines(others.nodes, ask);
  append(subnet.managers, others.nodes);
}

Names hosts_with_rails(const Fabric& fabric) {
  std::map<std::string, std::size_t> adapters;
  for (const auto& [guid, node] : fabric.nodes) {
    const auto adapter = node.is_switch() || node.is_unnamed() ? std::nullopt : adapter_name(node.description);
    if (adapter) ++adapters[adapter->host];
  }
  Names hosts;
  for (const auto& [host, count] : adapters) {
    if (count > 2) hosts.push_back(host);
  }
  return hosts;
}

const PortStatus* port_on(const Fabric& fabric, const discovery::Node& node) {
  if (!node.machine) return nullptr;
  const auto found = std::ranges::find_if(node.machine->ports, [&](const PortStatus& status) {
    const auto guid = parse_guid(status.node_guid);
    return guid && fabric.link_at({*guid, status.port.number}) != nullptr && parse_ports({status.port.name()});
  });
  return found == node.machine->ports.end() ? nullptr : &*found;
}

}  // namespace migrate::discovery
