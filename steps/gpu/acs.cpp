#include "steps/gpu/acs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/gpu/survey.hpp"

namespace migrate::steps::gpu {
namespace {

using Role = PciDevice::Role;

bool has_role(const PciDevices& devices, Role role) { return std::ranges::count(devices, role, &PciDevice::role) > 0; }

std::optional<std::string> why_unseen(const Result<PciDevices>& devices) {
  if (!devices) return devices.error().message;
  if (std::ranges::any_of(*devices, &PciDevice::denied)) return "lspci shows ACS only to root";
  if (!has_role(*devices, Role::gpu)) return "lspci lists no NVIDIA GPU";
  if (std::ranges::none_of(*devices, [](const PciDevice& device) { return device.role == Role::bridge && device.acs; }))
    return "lspci shows no bridge with an ACSCtl line, as in a virtual machine";
  return std::nullopt;
}

bool holds_gpu_directly(const PciDevice& port, const PciDevices& devices) {
  return leads_to_any(port, devices, Role::gpu) && !leads_to_any(port, devices, Role::bridge);
}

// Traffic turns round in the PCIe switch, so a root port matters only when a GPU hangs on it directly. On Grace that
// GPU reaches memory over C2C instead.
bool on_gpu_path(const PciDevice& bridge, const PciDevices& devices) {
  if (bridge.role != Role::bridge) return false;
  if (bridge.root_port && bridge.by_nvidia) return false;
  if (!bridge.behind) return true;
  if (bridge.root_port) return holds_gpu_directly(bridge, devices);
  return leads_to_any(bridge, devices, Role::gpu) ||
         (leads_to_any(bridge, devices, Role::adapter) && beside_gpu(bridge, devices));
}

std::size_t judge_redirects(const PciDevices& devices, HostReport& report) {
  Names enabled;
  for (const auto& device : devices) {
    const bool redirects = device.acs_has("SrcValid+") || device.acs_has("ReqRedir+") || device.acs_has("CmpltRedir+");
    if (redirects && on_gpu_path(device, devices)) enabled.push_back(device.address);
  }
  if (!enabled.empty())
    report.error(
        fmt::format("ACS is on at PCI bridge {}, which sends GPU-to-NIC traffic through the CPU", join(enabled, ", ")),
        fmt::format("Turn ACS off in the BIOS, or at each boot for each bridge: `setpci -s {} ECAP_ACS+0x6.w=0000`.",
                    enabled.front()));
  return enabled.size();
}

// The flags that rdma-core's rdma_topo requires of one port.
struct Required {
  const PciDevice* port;
  std::string_view flags;
};
constexpr std::string_view kKernelDefault = "SrcValid+ ReqRedir+ CmpltRedir+ UpstreamFwd+";
constexpr std::string_view kAboveDataDirect = "SrcValid+ ReqRedir- CmpltRedir+ UpstreamFwd+";
constexpr std::string_view kAboveItsGpu = "SrcValid+ ReqRedir+ CmpltRedir- UpstreamFwd+";
constexpr std::string_view kAboveBoth = "SrcValid- ReqRedir+ CmpltRedir+ UpstreamFwd+";

std::vector<Required> required_for_data_direct(const PciDevices& devices) {
  std::vector<Required> required;
  for (const auto& device : devices) {
    if (device.role != Role::data_direct) continue;
    const auto above = bridges_above(device, devices);
    if (above.empty()) continue;
    const PciDevice& own_port = *above.front();
    required.push_back({&own_port, kAboveDataDirect});
    for (const auto& port : devices) {
      const bool same_switch = &port != &own_port && port.domain == own_port.domain && port.bus == own_port.bus;
      if (same_switch && leads_to_any(port, devices, Role::gpu)) required.push_back({&port, kAboveItsGpu});
    }
    if (above.back()->root_port) required.push_back({above.back(), kAboveBoth});
  }
  return required;
}

std::vector<Required> required_on_grace(const PciDevices& devices) {
  std::vector<Required> required;
  for (const auto& port : devices)
    if (port.root_port && port.by_nvidia && port.acs && holds_gpu_directly(port, devices))
      required.push_back({&port, kKernelDefault});
  return required;
}

std::size_t judge_required(const std::vector<Required>& required, HostReport& report) {
  std::size_t wrong = 0;
  for (const auto& [port, flags] : required) {
    Names lacking;
    for (const auto flag : split_words(flags)) {
      // Vera's root ports cannot redirect completions.
      const bool optional = port->root_port && flag == "CmpltRedir+";
      if (!optional && !port->acs_has(flag)) lacking.emplace_back(flag);
    }
    if (lacking.empty()) continue;
    ++wrong;
    report.error(
        fmt::format("ACS at PCI bridge {} lacks {}, which this platform needs", port->address, join(lacking, " ")),
        "Do not turn ACS off here. Remove any boot script that does, then run `rdma_topo write-grub-acs` from "
        "rdma-core and reboot; `rdma_topo check` confirms it.");
  }
  return wrong;
}

}  // namespace

void judge_acs(const Result<PciDevices>& devices, HostReport& report) {
  if (const auto why = why_unseen(devices)) {
    report.measure("acs_bridges", Missing{*why});
    return report_unchecked(report, "acs", *why, "It needs pciutils, `sudo: true` and bare metal.");
  }
  if (has_role(*devices, Role::data_direct))
    return report.count("acs_bridges", judge_required(required_for_data_direct(*devices), report));
  const std::size_t redirecting = judge_redirects(*devices, report);
  report.count("acs_bridges", redirecting + judge_required(required_on_grace(*devices), report));
}

}  // namespace migrate::steps::gpu
