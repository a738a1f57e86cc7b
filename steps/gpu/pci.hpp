#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

struct PciDevice {
  enum class Role { other, gpu, nvswitch, adapter, data_direct, bridge };
  struct Buses {
    std::int64_t first = 0;
    std::int64_t last = 0;
  };

  std::string address;  // as printed: "0000:17:00.0"
  std::int64_t domain = 0;
  std::int64_t bus = 0;
  Role role = Role::other;
  bool root_port = false;
  bool by_nvidia = false;
  bool infiniband = false;
  bool denied = false;             // its capabilities need root
  std::optional<Buses> behind;     // a bridge's
  std::optional<std::string> acs;  // the flags of ACSCtl
  std::optional<std::int64_t> width;
  std::optional<std::int64_t> max_width;
  std::optional<double> speed;  // GT/s
  std::optional<double> max_speed;

  bool acs_has(std::string_view flag) const;  // "SrcValid+"
  bool leads_to(const PciDevice& device) const;
  bool narrow() const;  // unused ports, at x0, are not
};

using PciDevices = std::vector<PciDevice>;

// The bridges above a device, nearest first.
std::vector<const PciDevice*> bridges_above(const PciDevice& device, const PciDevices& devices);
bool leads_to_any(const PciDevice& bridge, const PciDevices& devices, PciDevice::Role role);
bool beside_gpu(const PciDevice& device, const PciDevices& devices);  // it shares a root port with one
bool has_nvidia_cpu(const PciDevices& devices);                       // Grace or its successors

// Reads lspci, at any verbosity, with or without -D and -nn.
Result<std::vector<PciDevice>> read_pci(std::string_view output);

}  // namespace migrate::steps::gpu
