#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/ib/port_status.hpp"

namespace migrate::steps {
namespace ib {
namespace {

class IbstatReader {
 public:
  std::optional<Error> take(std::string_view line) {
    static const Pattern device_heading(R"(^(?:CA|Switch|Router|iWARP RNIC):? '([^']+)'$)");
    static const Pattern port_heading(R"(^Port (\d{1,3}):$)");
    if (const auto found = device_heading.search(line)) {
      auto error = end_device();
      device_ = {.port = {std::string((*found)[1])}};
      first_port_ = ports_.size();
      declared_ports_ = 1;
      return error;
    }
    if (device_.port.device.empty()) return std::nullopt;
    if (const auto found = port_heading.search(line)) {
      device_.port.number = static_cast<int>(parse_integer((*found)[1]).value_or(0));
      if (find_port(ports_, device_.port)) return Error{fmt::format("ibstat lists {} twice", device_.port.name())};
      ports_.push_back(device_);
    } else if (const auto colon = line.find(':'); colon != std::string_view::npos) {
      take_field(line.substr(0, colon), trim(line.substr(colon + 1)));
    }
    return std::nullopt;
  }

  Result<PortStatuses> finish() {
    if (auto error = end_device()) return *error;
    if (ports_.empty()) return Error{"ibstat lists no adapter"};
    return std::move(ports_);
  }

 private:
  void take_field(std::string_view name, std::string_view value) {
    if (name == "CA type") device_.model = value;
    if (name == "Firmware version") device_.firmware = value;
    if (name == "Node GUID") device_.node_guid = value;
    if (name == "Number of ports") declared_ports_ = parse_integer(value).value_or(1);
    if (ports_.size() == first_port_) return;
    auto& port = ports_.back();
    if (name == "State") port.state = value;
    if (name == "Physical state") port.physical_state = value;
    if (name == "Rate") port.rate = parse_number(value.substr(0, value.find(' ')));  // "40 (FDR10)"
    if (name == "SM lid") port.manager_lid = parse_integer(value).value_or(0);
    if (name == "Link layer" && (value == "InfiniBand" || value == "IB")) port.link_layer = "InfiniBand";
    if (name == "Link layer" && (value == "Ethernet" || value == "Unknown")) port.link_layer = value;
  }

  std::optional<Error> end_device() const {
    if (device_.port.device.empty()) return std::nullopt;
    const auto listed = static_cast<std::int64_t>(ports_.size() - first_port_);
    bool whole = listed > 0 && listed >= declared_ports_;
    for (auto i = first_port_; i < ports_.size(); ++i) {
      const auto& port = ports_[i];
      whole = whole && !port.state.empty() && !port.physical_state.empty() && port.rate && !port.link_layer.empty();
    }
    if (whole) return std::nullopt;
    return Error{fmt::format("the output of ibstat is cut off at {}", printable(device_.port.device))};
  }

  PortStatuses ports_;
  PortStatus device_;  // what the ports of the current device share
  std::size_t first_port_ = 0;
  std::int64_t declared_ports_ = 1;
};

}  // namespace

Result<PortStatuses> read_ibstat(std::string_view output) {
  IbstatReader reader;
  for (const auto line : split_lines(output)) {
    if (contains(line, "ibpanic:")) return Error{fmt::format("ibstat failed: {}", printable(trim(line)))};
    if (auto error = reader.take(trim(line))) return *error;
  }
  return reader.finish();
}

}  // namespace ib

Format ib_ibstat_format() {
  return {.name = "ibstat",
          .summary = "The state, rate and link layer of a host's InfiniBand and RoCE ports",
          .metrics = ib::port_metrics(),
          .read = [](std::string_view output, const Value&) { return ib::measure_ports(ib::read_ibstat(output)); }};
}

}  // namespace migrate::steps
