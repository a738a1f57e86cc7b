#pragma once

#include "steps/common/host_report.hpp"
#include "steps/framework/kind.hpp"

// The clock check of host.ready, by its parameters `clock` and `max_clock_offset`.
namespace migrate::steps::host {

Command clock_command(const Context& context);
void judge_clock(const Context& context, HostReport& report);  // once that command has ended

}  // namespace migrate::steps::host
