#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "steps/common/sections.hpp"
#include "steps/framework/kind.hpp"

namespace migrate::steps::ib {

// A host's port. Without a device it is the one that the tools choose: the first that is active.
struct LocalPort {
  std::string device;
  int number = 1;

  std::string name() const;  // "mlx5_0", "mlx5_0:2" or "default"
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

// Asks each query (see survey.sh) from each port.
Command survey_command(std::string key, std::string host, const std::vector<LocalPort>& ports,
                       const std::vector<std::string>& queries);

// The answers to one survey_command().
class Survey {
 public:
  explicit Survey(const CommandResult& result);

  // An error when the survey as a whole failed, or the tool did not exit 0.
  Result<std::string_view> output(std::string_view query, const LocalPort& port) const;
  // Whatever the tool's exit code; null when the survey as a whole failed.
  const CommandResult* find(std::string_view query, const LocalPort& port) const;

  template <typename T>
  Result<T> read(std::string_view query, const LocalPort& port, Result<T> (*reader)(std::string_view)) const {
    const auto text = output(query, port);
    return text ? reader(*text) : text.error();
  }

 private:
  Result<Sections> sections_;
};

// The cure when the tool is missing or cannot open the adapter, else `otherwise`.
std::string remedy_for(const Error& error, std::string_view otherwise);

// The lines in which the diagnostic tools say that a node did not answer. They still exit 0.
std::vector<std::string_view> unanswered_queries(std::string_view errors);

}  // namespace migrate::steps::ib
