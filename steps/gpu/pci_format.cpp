#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"
#include "steps/gpu/pci.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

using Role = PciDevice::Role;

std::int64_t hexadecimal(std::string_view digits) { return parse_integer(fmt::format("0x{}", digits)).value_or(0); }

bool names_nvidia(std::string_view description) {
  return contains(description, "NVIDIA") || contains(description, "10de:");
}

// By name, or by number where the host's pci.ids lacks the name.
Role role_of(std::string_view description) {
  static const Pattern bridge(R"(\A(PCI bridge|(Class \[?)?0604))");
  static const Pattern display(R"(\A(3D controller|VGA compatible controller|(Class \[?)?030[02]))");
  static const Pattern other_bridge(R"(\A(Bridge|(Class \[?)?0680))");
  static const Pattern network(R"(\A((?i:Infiniband|Ethernet|Network) controller|(Class \[?)?020[07]))");
  static const Pattern data_direct(R"(15b3:2100|\ADMA controller.*Mellanox)");
  const bool nvidia = names_nvidia(description);
  if (data_direct.found_in(description)) return Role::data_direct;
  if (bridge.found_in(description)) return Role::bridge;
  if (nvidia && display.found_in(description)) return Role::gpu;
  if (nvidia && other_bridge.found_in(description)) return Role::nvswitch;
  return network.found_in(description) ? Role::adapter : Role::other;
}

std::optional<std::int64_t> width_in(std::string_view line) {
  static const Pattern width(R"(Width x(\d+))");
  const auto match = width.search(line);
  return match ? parse_integer((*match)[1]) : std::nullopt;
}

std::optional<double> speed_in(std::string_view line) {
  static const Pattern speed(R"(Speed (\d{1,3}(?:\.\d)?)GT/s)");
  const auto match = speed.search(line);
  return match ? parse_number((*match)[1]) : std::nullopt;
}

void add_detail(std::string_view line, PciDevice& device) {
  static const Pattern buses(R"(secondary=([[:xdigit:]]+), subordinate=([[:xdigit:]]+))");
  if (line.starts_with("ACSCtl:")) device.acs = line;
  if (line.starts_with("LnkCap:")) {
    device.max_width = width_in(line);
    device.max_speed = speed_in(line);
  }
  if (line.starts_with("LnkSta:")) {
    device.width = width_in(line);
    device.speed = speed_in(line);
  }
  if (line.starts_with("Capabilities:")) {
    device.denied = device.denied || contains(line, "<access denied>");
    device.root_port = device.root_port || contains(line, "Root Port");
  }
  if (!line.starts_with("Bus:")) return;
  if (const auto range = buses.search(line)) device.behind = {hexadecimal((*range)[1]), hexadecimal((*range)[2])};
}

// A listing has no last line of its own, so a cut shows only where it splits a device. `block` is the last device's.
bool ends_early(std::string_view output, std::string_view block) {
  const auto last = trim(split_lines(trim(block)).back());
  if (last.starts_with("ACSCtl")) return !contains(last, "SrcValid+") && !contains(last, "SrcValid-");
  if (last.starts_with("ACSCap")) return true;
  const bool verbose = contains(output.substr(0, output.size() - block.size()), "Status: Cap");
  const bool closed = contains(block, "\n\n") || contains(block, "Kernel ") || contains(block, "Status: Cap-") ||
                      contains(block, "<access denied>");
  return verbose && !closed;
}

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  const auto devices = read_pci(output);
  if (!devices) return devices.error();
  const auto count = [&](auto test) { return static_cast<double>(std::ranges::count_if(*devices, test)); };
  const auto playing = [&](Role role) {
    return count([role](const PciDevice& device) { return device.role == role; });
  };
  Readings readings;
  readings.count("devices", devices->size());
  readings.add("gpus", playing(Role::gpu));
  readings.add("nvswitches", playing(Role::nvswitch));
  readings.add("adapters", playing(Role::adapter));
  readings.add("acs_enabled", count([](const PciDevice& device) { return device.acs.has_value(); }) > 0
                                  ? Reading(count([](const PciDevice& device) { return device.acs_has("SrcValid+"); }))
                                  : Missing{"there is no ACSCtl line; run `lspci -vvv` as root, on bare metal"});
  readings.add("narrow_links", count([](const PciDevice& device) { return device.width && device.max_width; }) > 0
                                   ? Reading(count([](const PciDevice& device) { return device.narrow(); }))
                                   : Missing{"there is no LnkSta line; run `lspci -vvv` as root"});
  return readings.take();
}

}  // namespace

bool PciDevice::acs_has(std::string_view flag) const { return acs && contains(*acs, flag); }

bool PciDevice::leads_to(const PciDevice& device) const {
  return behind && behind->first > bus && device.domain == domain && device.bus >= behind->first &&
         device.bus <= behind->last;
}

bool PciDevice::narrow() const {
  return (role == Role::gpu || role == Role::adapter) && width && max_width && *width > 0 && *width < *max_width;
}

std::vector<const PciDevice*> bridges_above(const PciDevice& device, const PciDevices& devices) {
  std::vector<const PciDevice*> bridges;
  for (const auto& bridge : devices)
    if (bridge.leads_to(device)) bridges.push_back(&bridge);
  std::ranges::stable_sort(bridges, std::greater(), &PciDevice::bus);
  return bridges;
}

bool leads_to_any(const PciDevice& bridge, const PciDevices& devices, Role role) {
  return std::ranges::any_of(devices,
                             [&](const PciDevice& device) { return device.role == role && bridge.leads_to(device); });
}

bool beside_gpu(const PciDevice& device, const PciDevices& devices) {
  return std::ranges::any_of(devices, [&](const PciDevice& above) {
    return above.leads_to(device) && leads_to_any(above, devices, Role::gpu);
  });
}

bool has_nvidia_cpu(const PciDevices& devices) {
  return std::ranges::any_of(devices, [](const PciDevice& device) { return device.root_port && device.by_nvidia; });
}

Result<std::vector<PciDevice>> read_pci(std::string_view output) {
  static const Pattern heading(R"(\A((?:([[:xdigit:]]{4,8}):)?([[:xdigit:]]{2}):[[:xdigit:]]{2}\.[0-7]) +(.*))");
  if (trim(output).empty()) return Error{"lspci printed nothing"};
  std::vector<PciDevice> devices;
  std::string_view block;
  for (const auto line : split_lines(output)) {
    const auto text = trim(line);
    if (const auto match = heading.search(text)) {
      block = output.substr(static_cast<std::size_t>(line.data() - output.data()));
      devices.push_back({.address = std::string((*match)[1]),
                         .domain = hexadecimal((*match)[2]),
                         .bus = hexadecimal((*match)[3]),
                         .role = role_of((*match)[4]),
                         .by_nvidia = names_nvidia((*match)[4]),
                         .infiniband = (*match)[4].starts_with("Infiniband controller")});
    } else if (!devices.empty()) {
      // A second ACSCtl means that headings were filtered out, and the flags have lost their devices.
      if (text.starts_with("ACSCtl:") && devices.back().acs) return Error{"an ACSCtl line belongs to no device"};
      add_detail(text, devices.back());
    }
  }
  if (devices.empty()) return Error{"expected the output of lspci, and got: " + first_line(output)};
  if (ends_early(output, block)) return Error{"the output of lspci is cut off within " + devices.back().address};
  return devices;
}

}  // namespace gpu

Format gpu_pci_format() {
  return {
      .name = "lspci",
      .summary = "`lspci -D -vvv`, run as root",
      .metrics = {{"devices", "", Better::unknown, "PCI functions"},
                  {"gpus", "", Better::higher, "NVIDIA GPUs"},
                  {"nvswitches", "", Better::higher, "NVSwitches"},
                  {"adapters", "", Better::higher, "InfiniBand and Ethernet adapters"},
                  {"acs_enabled", "", Better::lower, "Devices whose ACSCtl has SrcValid+; absent without such lines"},
                  {"narrow_links", "", Better::lower, "GPUs and adapters that use fewer lanes than they have"}},
      .read = gpu::read};
}

}  // namespace migrate::steps
