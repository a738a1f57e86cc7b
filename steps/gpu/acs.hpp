#pragma once

#include "steps/common/host_report.hpp"
#include "steps/gpu/pci.hpp"

namespace migrate::steps::gpu {

// Judges PCIe Access Control Services between each GPU and its adapter. What is right depends on the platform.
void judge_acs(const Result<PciDevices>& devices, HostReport& report);

}  // namespace migrate::steps::gpu
