#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/format.hpp"
#include "steps/ib/survey.hpp"

namespace migrate::steps::ib {

// A port as its own host sees it. Both readers spell states as ibstat does.
struct PortStatus {
  LocalPort port;
  std::string model;
  std::string firmware;
  std::string node_guid;       // as ibstat prints it
  std::string state;           // Down, Initializing, Armed, Active
  std::string physical_state;  // LinkUp, Polling, Disabled...
  std::string link_layer;      // InfiniBand or Ethernet
  std::optional<double> rate;  // Gb/s; a port that is down still reports one
  std::optional<double> mtu;
  std::int64_t manager_lid = 0;

  bool active() const { return state == "Active"; }
};
using PortStatuses = std::vector<PortStatus>;

Result<PortStatuses> read_ibstat(std::string_view output);
Result<PortStatuses> read_ibv_devinfo(std::string_view output);

const PortStatus* find_port(const PortStatuses& ports, const LocalPort& port);

inline constexpr const char* kStartManager =
    "Start this fabric's subnet manager: OpenSM on a host (systemctl start opensm), a managed switch's, or UFM.";

// What is wrong with a port that is not Active and LinkUp, worded to follow its name.
struct PortFault {
  std::string what;
  std::string remedy;
};
std::optional<PortFault> fault_of(const PortStatus& status);

std::vector<MetricSpec> port_metrics();
Result<std::vector<Measurement>> measure_ports(const Result<PortStatuses>& ports);

}  // namespace migrate::steps::ib
