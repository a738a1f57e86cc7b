#include "orchestrator/discovery/hardware.hpp"

#include <tuple>
#include <utility>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::discovery {
namespace {

using steps::ib::PortStatus;
using steps::ib::PortStatuses;
using PortKind = std::pair<std::string, double>;  // link layer and rate

// "gpu:8", "gpu:h100:8(S:0-1)", or several with commas between.
std::optional<Gpus> gpus_in_gres(std::string_view gres) {
  static const Pattern entry(R"((?:\A|,)gpu:(?:([^:,(]*):)?(\d{1,3})\b)");
  Gpus gpus;
  for (const auto& found : entry.search_all(gres)) {
    gpus.model = found[1];
    gpus.count += static_cast<std::size_t>(parse_integer(found[2]).value_or(0));
  }
  return gpus.count == 0 ? std::nullopt : std::optional(gpus);
}

bool is_beside_a_gpu(const steps::gpu::Topology& topology, const std::string& device) {
  return std::ranges::any_of(topology.gpus, [&](const steps::gpu::GpuPlace& gpu) {
    return std::ranges::any_of(gpu.nics, [&](const steps::gpu::NicPath& path) {
      return path.nic == device && steps::gpu::distance_rank(path.distance) <= steps::gpu::distance_rank("PXB");
    });
  });
}

void sort_naturally(Names& devices) {
  std::ranges::sort(devices, {}, [](const std::string& name) { return std::pair(name.size(), name); });
}

Names all_devices(const Machine& machine) {
  Names devices;
  for (const PortStatus& status : machine.ports) devices.push_back(status.port.name());
  sort_naturally(devices);
  return devices;
}

}  // namespace

std::optional<Gpus> gpus_of(const Node& node) {
  if (node.machine && node.machine->gpus) return *node.machine->gpus;
  return node.in_slurm ? gpus_in_gres(node.in_slurm->gres) : std::nullopt;
}

std::optional<Gpus> usual_gpus(const std::vector<Node>& nodes) {
  std::vector<Gpus> seen;
  std::vector<Gpus> configured;
  for (const Node& node : nodes) {
    if (const auto gpus = gpus_of(node)) (node.machine && node.machine->gpus ? seen : configured).push_back(*gpus);
  }
  return commonest(seen.empty() ? configured : seen);
}

// sinfo's suffixes: ~ is off, # powering up and % powering down.
bool is_powered_down(const steps::slurm::Node& node) {
  return node.state.find_first_of("~#%") != std::string::npos || node.state.starts_with("power") ||
         node.state.starts_with("future");
}

Rails rails_of(const Machine& machine) {
  PortStatuses linked = machine.ports;
  std::erase_if(linked, [](const PortStatus& status) {
    return !(status.active() || status.physical_state == "LinkUp") || status.rate.value_or(0) <= 0 ||
           !steps::ib::parse_ports({status.port.name()});
  });
  PortStatuses near = linked;
  std::erase_if(near, [&](const PortStatus& status) { return !is_beside_a_gpu(machine.topology, status.port.device); });
  std::map<PortKind, Names> by_kind;
  for (const PortStatus& status : near.empty() ? linked : near) {
    Names& devices = by_kind[{status.link_layer, *status.rate}];
    if (!has(devices, status.port.name())) devices.push_back(status.port.name());
  }
  Rails best;
  const auto bandwidth = [](const Names& devices, double rate) { return static_cast<double>(devices.size()) * rate; };
  for (const auto& [kind, devices] : by_kind) {
    if (bandwidth(devices, kind.second) >= bandwidth(best.devices, best.rate))
      best = {devices, kind.first, kind.second};
  }
  sort_naturally(best.devices);
  return best;
}

Rails usual_rails(const std::vector<Node>& nodes) {
  std::vector<std::pair<Names, Rails>> linked;  // each node's adapters, and the rails among them
  std::vector<PortKind> kinds;
  for (const Node& node : nodes) {
    Rails rails = node.machine ? rails_of(*node.machine) : Rails();
    if (rails.devices.empty()) continue;
    kinds.emplace_back(rails.link_layer, rails.rate);
    linked.emplace_back(all_devices(*node.machine), std::move(rails));
  }
  const auto kind = commonest(kinds);
  if (!kind) return {};
  std::erase_if(linked, [&](const auto& one) { return PortKind(one.second.link_layer, one.second.rate) != *kind; });
  std::vector<std::pair<std::size_t, Names>> namings;
  namings.reserve(linked.size());
  for (const auto& [devices, rails] : linked) namings.emplace_back(devices.size(), devices);
  const Names naming = commonest(namings)->second;
  std::erase_if(linked, [&](const auto& one) { return one.first != naming; });

  Rails usual{.link_layer = kind->first, .rate = kind->second};
  for (const std::string& device : naming) {
    const auto votes = std::ranges::count_if(linked, [&](const auto& one) { return has(one.second.devices, device); });
    if (2 * votes >= std::ssize(linked) && !has(usual.devices, device)) usual.devices.push_back(device);
  }
  return usual;
}

}  // namespace migrate::discovery
