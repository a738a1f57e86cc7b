#include <fmt/core.h>

#include <cmath>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/ib/port_status.hpp"

namespace migrate::steps {
namespace ib {
namespace {

std::string_view field(std::string_view text, std::string_view name) {
  static const Pattern any_field(R"(^\s*(\w+):[ \t]+([^\s(]+))");
  for (const auto& found : any_field.search_all(text))
    if (found[1] == name) return found[2];
  return {};
}

// The text from each match to the next.
std::vector<std::string_view> blocks(std::string_view text, const Pattern& heading) {
  std::vector<std::string_view> all;
  for (const auto& found : heading.search_all(text)) {
    const auto rest = text.substr(static_cast<std::size_t>(found[0].data() - text.data()));
    if (!all.empty()) all.back().remove_suffix(rest.size());
    all.push_back(rest);
  }
  return all;
}

std::string spelled_as_ibstat(std::string_view state) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"PORT_ACTIVE", "Active"}, {"PORT_DOWN", "Down"},  {"PORT_INIT", "Initializing"}, {"PORT_ARMED", "Armed"},
      {"LINK_UP", "LinkUp"},     {"POLLING", "Polling"}, {"DISABLED", "Disabled"}};
  for (const auto& [theirs, ours] : kSpellings)
    if (state == theirs) return std::string(ours);
  return std::string(state);
}

// Only `ibv_devinfo -v` gives the width and the speed, which is that of one lane.
std::optional<double> rate_of(std::string_view port) {
  const auto width = field(port, "active_width");
  const auto lanes = parse_number(width.substr(0, width.find('X')));
  const auto speed = parse_number(field(port, "active_speed"));
  if (!lanes || !speed || !std::isfinite(*lanes * *speed)) return std::nullopt;
  return *lanes * *speed;
}

PortStatus read_port(std::string_view device, std::string_view port) {
  const auto layer = field(port, "link_layer");
  return {
      .port = {std::string(field(device, "hca_id")), static_cast<int>(parse_integer(field(port, "port")).value_or(0))},
      .model = std::string(field(device, "vendor_part_id")),
      .firmware = std::string(field(device, "fw_ver")),
      .state = spelled_as_ibstat(field(port, "state")),
      .physical_state = spelled_as_ibstat(field(port, "phys_state")),
      .link_layer = std::string(layer == "IB" ? "InfiniBand" : layer),
      .rate = rate_of(port),
      .mtu = parse_number(field(port, "active_mtu")),
      .manager_lid = parse_integer(field(port, "sm_lid")).value_or(0)};
}

}  // namespace

Result<PortStatuses> read_ibv_devinfo(std::string_view output) {
  static const Pattern device_heading(R"(^[ \t]*hca_id:[ \t]+[^\s(])");
  static const Pattern port_heading(R"(^[ \t]*port:[ \t]+\d{1,3}\s)");
  PortStatuses ports;
  for (const auto device : blocks(output, device_heading)) {
    const auto name = printable(field(device, "hca_id"));
    const Error cut_off{fmt::format("the output of ibv_devinfo is cut off at {}", name)};
    const auto port_blocks = blocks(device, port_heading);
    if (port_blocks.empty()) return cut_off;
    const auto head = device.substr(0, static_cast<std::size_t>(port_blocks.front().data() - device.data()));
    const bool verbose = contains(head, "max_qp:");
    for (const auto block : port_blocks) {
      auto port = read_port(head, block);
      const bool has_layer =
          port.link_layer == "InfiniBand" || port.link_layer == "Ethernet" || port.link_layer == "Unspecified";
      if (port.state.empty() || !port.mtu || !has_layer || (verbose && !contains(block, "active_speed:")))
        return cut_off;
      if (find_port(ports, port.port)) return Error{fmt::format("ibv_devinfo lists {} twice", name)};
      ports.push_back(std::move(port));
    }
  }
  if (ports.empty()) return Error{"ibv_devinfo lists no adapter"};
  return ports;
}

}  // namespace ib

Format ib_ibv_devinfo_format() {
  auto metrics = ib::port_metrics();
  metrics.push_back({"mtu", "B", Better::higher, "Each port's active MTU"});
  return {
      .name = "ibv_devinfo",
      .summary = "The state and MTU of a host's RDMA ports, and with -v their rate",
      .metrics = std::move(metrics),
      .read = [](std::string_view output, const Value&) { return ib::measure_ports(ib::read_ibv_devinfo(output)); }};
}

}  // namespace migrate::steps
