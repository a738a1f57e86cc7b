#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "steps/common/host_report.hpp"
#include "steps/common/sections.hpp"
#include "steps/framework/kind.hpp"
#include "steps/gpu/smi.hpp"

// What the kinds that ask a host about its GPUs have in common.
namespace migrate::steps::gpu {

inline constexpr const char* kDriverRemedy =
    "Run nvidia-smi on the host. Install or reload the driver; if a GPU is lost, power-cycle the host.";

ParamSpec launcher_param(std::string_view purpose);
ParamSpec skip_param(std::vector<std::string> checks);

// A sectioned script that may use tools.sh. It has ten minutes, or the step's time when it may queue for a job.
Command survey(const Host& host, std::string key, std::string_view script, const Params& params);

// What a survey printed by `section gpus gpu_details`.
Result<SmiReport> gpu_details(const Result<Sections>& sections);

// What the host itself must have to run `tool`: that, or the launcher which takes it into a job.
std::string program_for(const char* tool, const Params& params);

bool wanted(const Params& params, std::string_view check);
// Leaves a record of each check that was left out.
void note_skipped(const Params& params, HostReport& report);
// A check that could not be made fails, until the operator leaves it out by name.
void report_unchecked(HostReport& report, std::string_view check, std::string_view why, std::string_view remedy);

// Reads one section with `reader`.
template <typename T>
Result<T> read_section(const Sections& sections, std::string_view name, std::string_view tool,
                       Result<T> (*reader)(std::string_view)) {
  const auto output = sections.output(name, tool);
  if (!output) return output.error();
  return reader(*output);
}

}  // namespace migrate::steps::gpu
