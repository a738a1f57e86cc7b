#pragma once

#include <optional>
#include <vector>

#include "steps/common/host_report.hpp"
#include "steps/framework/kind.hpp"
#include "steps/gpu/smi.hpp"

namespace migrate::steps::gpu {

// The next command that reads a kernel log: dmesg, then the journal if dmesg does not cover `xid_window`.
std::optional<Command> kernel_log_wanted(const Context& context);

// Once no more is wanted. `gpus` gives the devices their indexes, and may be empty.
void judge_xids(const Context& context, const std::vector<Gpu>& gpus, HostReport& report);

}  // namespace migrate::steps::gpu
