#include "orchestrator/discovery/drafts/inventory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/discovery/hardware.hpp"
#include "orchestrator/discovery/survey/subnet.hpp"

namespace migrate::discovery {
namespace {

using Source = Cluster::Source;
using Oddities = Draft::HostsByOddity;

// Ansible reads a value as a Python literal where it can, so a name such as 1e3 or None needs Python's quotes too.
std::string ini_text(const std::string& text) {
  const bool is_literal = parse_number(text) || text == "None" || text == "True" || text == "False";
  return is_literal ? fmt::format("\"'{}'\"", text) : shell_quote(text);
}

// Hosts with the same variables share a line. All these texts have passed is_plain_name() or parse_ports().
void add_hosts(Draft& draft, const std::vector<Host>& hosts, std::string_view prefix = "") {
  std::map<std::string, Names> by_variables;
  for (const Host& host : hosts) {
    std::string variables;
    for (const auto& [name, value] : host.vars.entries())
      variables += fmt::format(" {}={}", name, ini_text(value.text()));
    by_variables[variables].push_back(host.name);
  }
  Names lines;
  for (const auto& [variables, names] : by_variables) {
    const std::string folded = fold_nodes(names);
    for (const auto part : split_outside_brackets(folded, ","))
      lines.push_back(fmt::format("{}{}{}", prefix, part, variables));
  }
  std::ranges::sort(lines);
  for (const std::string& line : lines) draft.add(line);
}

std::string describe(const Gpus& gpus) { return fmt::format("{} x {}", gpus.count, gpus.model); }

// With its name taken out, so that hosts which fail alike read alike.
std::string silence_of(const Node& node) {
  const Silence& silence = node.machine.error();
  if (silence.is_new_key) return "not read, since the host key is unknown or has changed";
  std::string reason = silence.reason;
  for (const std::string& name : {node.host.vars["ansible_host"].text(), node.host.name}) {
    if (const auto at = reason.find(" " + name); !name.empty() && at != std::string::npos)
      reason.replace(at + 1, name.size(), "HOST");
  }
  return "not read: " + reason;
}

// Empty for a node that is like most.
std::string oddity_of(const Node& node, const std::optional<Gpus>& usual) {
  if (!node.machine) return silence_of(node);
  const auto& gpus = node.machine->gpus;
  if (!gpus) return "no GPU was read: " + gpus.error().message;
  if (usual && *gpus != *usual) return fmt::format("{}, where most have {}", describe(*gpus), describe(*usual));
  if (node.in_slurm && node.in_slurm->out_of_service())
    return fmt::format("{} in Slurm ({})", node.in_slurm->state, node.in_slurm->reason);
  return "";
}

void add_source(Draft& draft, const Cluster& cluster, std::string_view option, std::string_view placeholder) {
  const std::string why = cluster.slurm ? "Slurm lists none" : cluster.slurm.error().message;
  if (cluster.nodes.empty()) {
    draft.to_decide(fmt::format("the GPU nodes, since {}. List them here, or give discover {}", why, option),
                    placeholder);
  } else if (cluster.source == Source::fabric) {
    draft.guessed("the hosts that have three or more adapters on the fabric, since " + why);
  }
}

// The baseline runs on every node of this group, so those that it could not use are commented out.
void add_cloud(Draft& draft, const Cluster& cloud) {
  draft.add("\n[cloud]");
  add_source(draft, cloud, "--cloud-nodes", "cloud-TBD");
  const auto usual = usual_gpus(cloud.nodes);
  const bool any_is_sound =
      std::ranges::any_of(cloud.nodes, [&](const Node& node) { return oddity_of(node, usual).empty(); });
  const auto is_off = [](const Node& node) {
    return node.in_slurm && (is_powered_down(*node.in_slurm) || node.in_slurm->out_of_service());
  };
  const bool all_are_off = std::ranges::all_of(cloud.nodes, is_off);
  Oddities oddities;
  std::vector<Host> kept;
  std::vector<Host> left_out;
  for (const Node& node : cloud.nodes) {
    const std::string oddity = oddity_of(node, usual);
    const bool is_unfit = is_off(node) ? !all_are_off : !oddity.empty() && any_is_sound && !has_new_key(node);
    if (!oddity.empty()) oddities[oddity].push_back(node.host.name);
    (is_unfit ? left_out : kept).push_back(node.host);
  }
  draft.odd_hosts(oddities);
  add_hosts(draft, kept);
  if (left_out.empty()) return;
  draft.guessed(
      fmt::format("{} left out, since the baseline needs equal nodes that work", count_of(left_out.size(), "node")));
  add_hosts(draft, left_out, "# ");
}

// Gives the node its own list where its adapters only have other names, and otherwise says what it lacks.
std::string fit_rails(Host& host, const Machine& machine, const Rails& usual) {
  const Rails own = rails_of(machine);
  const bool is_alike = own.link_layer == usual.link_layer && own.rate == usual.rate;
  Names lacking = usual.devices;
  std::erase_if(lacking, [&](const std::string& device) { return is_alike && has(own.devices, device); });
  if (lacking.empty()) return "";
  if (!is_alike || own.devices.size() != usual.devices.size())
    return fmt::format("no link of {} Gb/s on {}", format_number(usual.rate), join(lacking, ", "));
  host.vars.set("rdma_devices", join(own.devices, ","));
  return "other names for the adapters, paired with fabric.devices in order";
}

// Broken nodes stay in: `commission` names them, and `quarantine` sets them aside on record.
void add_colo(Draft& draft, const Cluster& colo) {
  draft.add("\n[gpu]");
  add_source(draft, colo, "--nodes", "gpu-TBD");
  const auto gpus = usual_gpus(colo.nodes);
  const Rails rails = usual_rails(colo.nodes);
  Oddities oddities;
  std::vector<Host> hosts;
  for (const Node& node : colo.nodes) {
    Host& host = hosts.emplace_back(node.host);
    for (const std::string& oddity :
         {oddity_of(node, gpus), node.machine ? fit_rails(host, *node.machine, rails) : ""}) {
      if (!oddity.empty()) oddities[oddity].push_back(host.name);
    }
  }
  draft.odd_hosts(oddities);
  add_hosts(draft, hosts);
  draft.add("\n[gpu:vars]");
  draft.to_decide(
      "for phase 1, the rack among facility.racks. Where there are several, write rack=r1 on the nodes' lines",
      "rack=TBD");
  draft.to_decide("for phase 1, the most that a node draws, from its data sheet, such as 10.2kW", "power=TBD");
}

void add_fabric_hosts(Draft& draft, const Facts& facts) {
  draft.add("\n[sm]");
  std::vector<Host> hosts;
  for (const Node& node : fabric_hosts(facts)) hosts.push_back(node.host);
  const std::vector<Node> managers = facts.subnet ? facts.subnet->managers : std::vector<Node>();
  Oddities oddities;
  bool has_manager = false;
  for (const Node& node : managers) {
    if (has(names_of(hosts), node.host.name)) {
      has_manager = true;
      if (!node.machine) oddities[silence_of(node)].push_back(node.host.name);
      continue;
    }
    const std::string why = node.machine ? "its port has another name, or is not on this fabric" : silence_of(node);
    oddities["a subnet manager that is left out; " + why].push_back(node.host.name);
  }
  draft.odd_hosts(oddities);
  if (!facts.subnet) {
    draft.to_decide("for InfiniBand, the hosts that run OpenSM, or any cabled host");
  } else if (!has_manager) {
    draft.guessed("a cabled host to look from, since no host was found that runs a subnet manager");
  }
  add_hosts(draft, hosts);
}

}  // namespace

std::vector<Node> fabric_hosts(const Facts& facts) {
  if (!facts.subnet) return {facts.colo.login};
  const auto port_of = [&](const Node& node) { return port_on(facts.subnet->fabric, node); };
  std::vector<Node> hosts;
  for (const Node& node : facts.subnet->managers) {
    if (port_of(node) != nullptr && (hosts.empty() || port_of(node)->port == port_of(hosts.front())->port))
      hosts.push_back(node);
  }
  if (hosts.empty()) hosts.push_back(port_of(facts.colo.login) != nullptr ? facts.colo.login : facts.subnet->seen_from);
  // Listed, so that `doctor --enrol` reaches them.
  for (const Node& node : facts.subnet->managers) {
    if (has_new_key(node)) hosts.push_back(node);
  }
  return hosts;
}

Draft draft_inventory(const Facts& facts) {
  Draft draft("inventory.ini");
  draft.add("# Drafted by `migrate discover`. Add the nodes of later deliveries to [gpu].\n\n[cloud_login]");
  add_hosts(draft, {facts.cloud.login.host});
  draft.add("\n[login]");
  add_hosts(draft, {facts.colo.login.host});
  add_cloud(draft, facts.cloud);
  add_colo(draft, facts.colo);
  if (usual_rails(facts.colo.nodes).link_layer != "Ethernet") add_fabric_hosts(draft, facts);
  return draft;
}

}  // namespace migrate::discovery
