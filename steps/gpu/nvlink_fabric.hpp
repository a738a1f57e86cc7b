#pragma once

#include <string>

#include "steps/common/host_report.hpp"
#include "steps/common/sections.hpp"
#include "steps/gpu/smi.hpp"

namespace migrate::steps::gpu {

// "UUID/CLIQUE", which GPUs must share to reach each other over NVLink between hosts. Empty when it is in no such
// domain.
std::string domain_of(const Gpu& gpu);

// Judges the fabric's services, and each GPU's membership and health, from the sections of health.sh.
void judge_fabric(const Sections& sections, const SmiReport& smi, const Params& limits, HostReport& report);

}  // namespace migrate::steps::gpu
