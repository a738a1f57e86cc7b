#include "steps/ib/local_port.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"

namespace migrate::steps::ib {

std::string LocalPort::name() const { return number == 1 && !device.empty() ? device : full_name(); }

std::string LocalPort::full_name() const { return device.empty() ? "default" : fmt::format("{}:{}", device, number); }

Result<std::vector<LocalPort>> parse_ports(const std::vector<std::string>& entries) {
  static const Pattern entry_form(R"(\A(.+?)(?:[:/]([1-9]\d?))?\z)");
  static const Pattern device_form(R"(\A\w[\w.-]*\z)");
  std::vector<LocalPort> ports;
  for (const auto& entry : entries) {
    for (const auto part : split_outside_brackets(entry, ", ")) {
      const auto found = entry_form.search(part);
      const auto devices = expand_nodes(found ? (*found)[1] : part);
      if (!found || !devices || !std::ranges::all_of(*devices, [](auto& name) { return device_form.found_in(name); }))
        return Error{fmt::format("'{}' is not a device; write mlx5_0, mlx5_0:2 or mlx5_[0-7]", printable(part))};
      for (const auto& device : *devices) {
        LocalPort port{device, static_cast<int>(parse_integer((*found)[2]).value_or(1))};
        if (has(ports, port)) return Error{fmt::format("{} is named twice", port.name())};
        ports.push_back(std::move(port));
      }
    }
  }
  if (ports.empty()) return Error{"it names no device"};
  return ports;
}

Result<std::vector<LocalPort>> local_ports(const Params& params, std::string_view parameter) {
  if (!params.has(parameter) || params.text(parameter) == LocalPort().name()) return std::vector<LocalPort>(1);
  auto ports =
      parse_ports(params.value(parameter).is_list() ? params.list(parameter) : std::vector{params.text(parameter)});
  if (!ports) return Error{fmt::format("parameter '{}': {}", parameter, ports.error().message)};
  return ports;
}

Result<LocalPort> local_port(const Params& params, std::string_view parameter) {
  const auto ports = local_ports(params, parameter);
  if (!ports) return ports.error();
  if (ports->size() != 1) return Error{fmt::format("parameter '{}': name one device", parameter)};
  return ports->front();
}

ParamSpec devices_variable_param() {
  return {
      .name = "devices_variable",
      .help = "A host variable that lists the adapters, in the same order, on hosts that have other names for them"};
}

Result<std::vector<LocalPort>> ports_of(const Host& host, const Params& params, std::string_view parameter) {
  auto usual = local_ports(params, parameter);
  const std::string& variable = params.text("devices_variable");
  if (!usual || !params.has(parameter) || variable.empty() || host.vars[variable].is_null()) return usual;
  const auto value = host_variable(host, variable);
  if (!value) return value.error();
  auto own = parse_ports(value->is_list() ? value->texts() : std::vector{value->text()});
  if (!own) return Error{fmt::format("{} of {}: {}", variable, host.name, own.error().message)};
  if (own->size() == usual->size()) return own;
  return Error{fmt::format("{} of {} names {}, and the other hosts have {}", variable, host.name,
                           count_of(own->size(), "adapter"), usual->size())};
}

Result<PortsByHost> ports_by_host(const HostList& hosts, const Params& params, std::string_view parameter) {
  PortsByHost all;
  for (const Host* host : hosts) {
    auto ports = ports_of(*host, params, parameter);
    if (!ports) return ports.error();
    all[host->name] = std::move(*ports);
  }
  return all;
}

std::string naming_remedy(const Params& params) {
  const std::string& variable = params.text("devices_variable");
  return fmt::format("Correct `devices`. If only some hosts have other names, list theirs in the inventory, in {}.",
                     variable.empty() ? "a variable that `devices_variable` names" : "the host variable " + variable);
}

std::string full_names_of(const std::vector<LocalPort>& ports) {
  Names words;
  words.reserve(ports.size());
  for (const LocalPort& port : ports) words.push_back(port.full_name());
  return join(words, " ");
}

}  // namespace migrate::steps::ib
