#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "steps/common/host_report.hpp"
#include "steps/framework/kind.hpp"
#include "steps/gpu/smi.hpp"

namespace migrate::steps::gpu {

using KernelLogs = std::map<std::string, CommandResult>;  // what kernel_log.sh gave, by source

struct XidRules {
  Duration window{0};  // how far back errors count
  Names warn_only;     // codes
};

std::optional<Error> check_warn_xids(const Params& params);

// The next command that reads a kernel log: dmesg, then the journal if dmesg does not cover the window.
std::optional<Command> kernel_log_wanted(const std::string& host, const KernelLogs& logs, Duration window);
KernelLogs kernel_logs_of(const std::string& host, const Results& results);  // from those commands

// `gpus` gives the devices their indexes, and may be empty.
void judge_xids(const KernelLogs& logs, const XidRules& rules, const std::vector<Gpu>& gpus, HostReport& report);

}  // namespace migrate::steps::gpu
