#include "steps/gpu/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/gpu/tools.sh.hpp"

namespace migrate::steps::gpu {
namespace {

std::string launcher_on(const Host& host, std::string launcher) {
  return replace_all(std::move(launcher), "%h", host.name);
}

}  // namespace

ParamSpec launcher_param(std::string_view purpose) {
  return {.name = "launcher",
          .help = fmt::format("Words that start a job on the host, {}: `srun -w %h --gpus=8`. %h is the host's name",
                              purpose)};
}

ParamSpec skip_param(std::vector<std::string> checks) {
  return {.name = "skip", .type = ParamType::list, .help = "Checks to leave out", .choices = std::move(checks)};
}

Command survey(const Host& host, std::string key, std::string_view script, const Params& params) {
  // A sick GPU can make nvidia-smi hang for good.
  constexpr Duration kPatience = std::chrono::minutes(10);
  return {.key = std::move(key),
          .host = host.name,
          .script = sectioned(fmt::format("{}\n{}", embedded::steps_gpu_tools_sh, script)),
          .env = {{"LAUNCHER", launcher_on(host, params.text("launcher"))}},
          .timeout = params.text("launcher").empty() ? std::optional(kPatience) : std::nullopt};
}

Result<SmiReport> gpu_details(const Result<Sections>& sections) {
  return sections ? read_section(*sections, "gpus", "nvidia-smi", read_smi) : sections.error();
}

std::string program_for(const char* tool, const Params& params) {
  const auto launcher = split_words(params.text("launcher"));
  return std::string(launcher.empty() ? tool : launcher.front());
}

bool wanted(const Params& params, std::string_view check) { return !has(params.list("skip"), check); }

void note_skipped(const Params& params, HostReport& report) {
  if (const auto skipped = params.list("skip"); !skipped.empty())
    report.note("not checked, as `skip` asks: " + join(skipped, ", "));
}

void report_unchecked(HostReport& report, std::string_view check, std::string_view why, std::string_view remedy) {
  report.error(fmt::format("cannot check {}: {}", check, why),
               fmt::format("{} Where the check does not apply, add `{}` to `skip`.", remedy, check));
}

}  // namespace migrate::steps::gpu
