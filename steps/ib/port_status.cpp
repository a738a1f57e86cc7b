#include "steps/ib/port_status.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace migrate::steps::ib {

const PortStatus* find_port(const PortStatuses& ports, const LocalPort& port) {
  const auto found = std::ranges::find(ports, port, &PortStatus::port);
  return found == ports.end() ? nullptr : &*found;
}

std::optional<PortFault> fault_of(const PortStatus& status) {
  const auto is = fmt::format("is {}/{}", status.state, status.physical_state);
  if (status.physical_state == "Disabled")
    return PortFault{is + ": the port is switched off", "Enable the port, and check that its transceiver is seated."};
  if (status.physical_state != "LinkUp")
    return PortFault{is + ": it has no link",
                     "Seat the cable at both ends, and check that the switch port is enabled."};
  if (status.state == "Down") return PortFault{is, "Bring the port's network interface up, or reload its driver."};
  if (!status.active()) return PortFault{is + ": no subnet manager has configured it", kStartManager};
  return std::nullopt;
}

std::vector<MetricSpec> port_metrics() {
  return {{"ports", "", Better::unknown, "Ports listed"},
          {"active_ports", "", Better::higher, "Ports that are Active"},
          {"state", "", Better::unknown, "Each port's state"},
          {"physical_state", "", Better::unknown, "Each port's physical state"},
          {"link_layer", "", Better::unknown, "InfiniBand or Ethernet"},
          {"firmware", "", Better::unknown, "The adapter's firmware version"},
          {"rate", "Gb/s", Better::higher, "Each port's rate; a port that is down still reports one"}};
}

Result<std::vector<Measurement>> measure_ports(const Result<PortStatuses>& ports) {
  if (!ports) return ports.error();
  std::vector<Measurement> all{
      {"ports", "", static_cast<double>(ports->size())},
      {"active_ports", "", static_cast<double>(std::ranges::count_if(*ports, &PortStatus::active))}};
  for (const auto& status : *ports) {
    const auto name = status.port.name();
    all.push_back({"state", name, status.state});
    all.push_back({"link_layer", name, status.link_layer});
    if (!status.physical_state.empty()) all.push_back({"physical_state", name, status.physical_state});
    if (!status.firmware.empty()) all.push_back({"firmware", name, status.firmware});
    if (status.rate) all.push_back({"rate", name, *status.rate});
    if (status.mtu) all.push_back({"mtu", name, *status.mtu});
  }
  return all;
}

}  // namespace migrate::steps::ib
