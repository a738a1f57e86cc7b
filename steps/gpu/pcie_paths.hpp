#pragma once

#include <optional>

#include "base/lists.hpp"
#include "steps/common/host_report.hpp"
#include "steps/gpu/pci.hpp"

namespace migrate::steps::gpu {

struct PcieDesign {
  // That of the host's slots. Without it, each link needs only what both its ends can do.
  std::optional<std::int64_t> generation;
  Names adapters;  // the PCI addresses of the compute adapters; empty when they are not known
};

// Judges the speed and width of every link between each GPU or compute adapter and its root port.
void judge_pcie_paths(const Result<PciDevices>& devices, const PcieDesign& design, HostReport& report);

}  // namespace migrate::steps::gpu
