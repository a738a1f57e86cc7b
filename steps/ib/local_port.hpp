#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/params.hpp"

// How a step names the RDMA ports of its hosts, on InfiniBand or RoCE.
namespace migrate::steps::ib {

// A host's port. Without a device it is the one that the tools choose: the first that is active.
struct LocalPort {
  std::string device;
  int number = 1;

  std::string name() const;       // "mlx5_0", "mlx5_0:2" or "default"
  std::string full_name() const;  // "mlx5_0:1" or "default", as the scripts take it
  bool operator==(const LocalPort&) const = default;
};

// Each entry is "mlx5_0", "mlx5_0:2" or "mlx5_[0-7]", or several of those.
Result<std::vector<LocalPort>> parse_ports(const std::vector<std::string>& entries);
// From a parameter that lists them. An absent one gives the default port.
Result<std::vector<LocalPort>> local_ports(const Params& params, std::string_view parameter);
// The same for a parameter that names one port.
Result<LocalPort> local_port(const Params& params, std::string_view parameter);

// Adapters can have other names on some hosts. The host variable that `devices_variable` names then replaces the
// parameter, port for port.
ParamSpec devices_variable_param();
Result<std::vector<LocalPort>> ports_of(const Host& host, const Params& params, std::string_view parameter);
using PortsByHost = std::map<std::string, std::vector<LocalPort>>;
Result<PortsByHost> ports_by_host(const HostList& hosts, const Params& params, std::string_view parameter);
// The advice for a host that lacks an adapter of that name.
std::string naming_remedy(const Params& params);

// For a script's `for port in $PORTS`.
std::string full_names_of(const std::vector<LocalPort>& ports);

}  // namespace migrate::steps::ib
