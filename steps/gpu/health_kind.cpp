#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/gpu/gpu_checks.hpp"
#include "steps/gpu/health.sh.hpp"
#include "steps/gpu/nvlink.hpp"
#include "steps/gpu/nvlink_fabric.hpp"
#include "steps/gpu/profile.hpp"
#include "steps/gpu/recent_xids.hpp"
#include "steps/gpu/survey.hpp"
#include "steps/gpu/xid_catalog.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

constexpr const char* kSurvey = "health";
constexpr const char* kLinkRemedy = "Reset the GPUs or reboot. If the link stays down, have the baseboard serviced.";

void measure_gpus(const SmiReport& smi, HostReport& report) {
  report.count("gpus", smi.gpus.size());
  report.measure("model", or_missing(smi.models()));
  report.measure("driver", or_missing(smi.driver));
  report.measure("throttled_gpus", or_missing(smi.throttled()));
  for (const auto& gpu : smi.gpus) {
    report.measure("temperature", or_missing(gpu.temperature), gpu.part());
    report.measure("memory_temperature", or_missing(gpu.memory_temperature), gpu.part());
    report.measure("power", or_missing(gpu.power), gpu.part());
    report.measure("power_limit", or_missing(gpu.power_limit), gpu.part());
    report.measure("pcie_width", or_missing(gpu.pcie_width), gpu.part());
    report.measure("ecc_uncorrected", or_missing(gpu.ecc_uncorrected), gpu.part());
    report.measure("throttle_reasons", or_missing(gpu.throttle_reasons()), gpu.part());
  }
}

void judge_count(const SmiReport& smi, const Params& limits, HostReport& report) {
  const auto found = static_cast<double>(smi.gpus.size());
  if (found != limits.number("gpus")) {
    std::vector<std::string> buses;
    buses.reserve(smi.gpus.size());
    for (const auto& gpu : smi.gpus) buses.push_back(gpu.bus);
    report.error(
        fmt::format("{} found, not {} (at {})", count_of(smi.gpus.size(), "GPU"), limits.text("gpus"),
                    join(buses, ", ")),
        "Compare with `lspci -d 10de:`, and power-cycle the host. If GPUs show only inside jobs, give `launcher`.");
  } else if (smi.attached > found) {
    report.error(fmt::format("the driver counts {} GPUs and describes {}", *smi.attached, found), kDriverRemedy);
  }
}

void judge_links_of(const Gpu& gpu, const GpuLinks& links, const Params& limits, HostReport& report) {
  const auto active = links.speeds.size();
  const auto expected =
      limits.has("nvlinks") ? static_cast<std::size_t>(limits.integer("nvlinks")) : active + links.inactive.size();
  report.count("nvlinks", active, gpu.part());
  if (links.all_inactive) return report.error(gpu.label() + ": every NVLink is inactive", kLinkRemedy);
  if (active < expected)
    report.error(fmt::format("{}: {} of {} NVLinks are active{}", gpu.label(), active, expected,
                             links.inactive.empty() ? "" : "; inactive: link " + join(links.inactive, ", ")),
                 kLinkRemedy);
  if (active > 0 && std::ranges::min(links.speeds) < limits.number("nvlink_speed"))
    report.error(fmt::format("{}: an NVLink runs at {} GB/s, below {} GB/s", gpu.label(),
                             std::ranges::min(links.speeds), limits.text("nvlink_speed")),
                 kLinkRemedy);
}

void judge_nvlinks(const Sections& sections, const SmiReport& smi, const Params& limits, HostReport& report) {
  if (limits.has("nvlinks") && limits.integer("nvlinks") == 0) return;
  const auto listed = read_section(sections, "nvlinks", "nvidia-smi nvlink", read_nvlinks);
  if (!listed)
    return report_unchecked(report, "nvlink", listed.error().message, "Run `nvidia-smi nvlink -s` on the host.");
  for (const auto& gpu : smi.gpus) {
    const auto links = std::ranges::find(*listed, std::to_string(gpu.index), &GpuLinks::gpu);
    if (links != listed->end()) {
      judge_links_of(gpu, *links, limits, report);
    } else {
      report.measure("nvlinks", Missing{"not listed"}, gpu.part());
      report.error(gpu.label() + ": `nvidia-smi nvlink -s` does not list it", kLinkRemedy);
    }
  }
}

Done judge(const Context& context, const Result<Sections>& sections, const KernelLogs& logs, const Params& limits) {
  Done done;
  HostReport report(done, context.hosts.front()->name);
  const auto smi = gpu_details(sections);
  if (smi) {
    measure_gpus(*smi, report);
    judge_count(*smi, limits, report);
    judge_gpus(smi->gpus, context.params, limits, report);
    if (wanted(context.params, "nvlink")) judge_nvlinks(*sections, *smi, limits, report);
    if (wanted(context.params, "fabric")) judge_fabric(*sections, *smi, limits, report);
  } else {
    report.error(smi.error().message, kDriverRemedy);
  }
  // When nvidia-smi fails or hangs, the kernel log usually says why.
  const XidRules rules{context.params.duration("xid_window"), context.params.list("warn_xids")};
  if (wanted(context.params, "xid")) judge_xids(logs, rules, smi ? smi->gpus : std::vector<Gpu>{}, report);
  note_skipped(context.params, report);
  return done;
}

Next next(const Context& context) {
  const auto& host = *context.hosts.front();
  const auto limits = limits_of(context.params);
  if (!limits) return failure(host.name, limits.error().message, "Correct the step's parameters.");
  const auto* result = context.results.find(host.name, kSurvey);
  if (result == nullptr) {
    auto command = survey(host, kSurvey, embedded::steps_gpu_health_sh, context.params);
    command.env.emplace_back("IMEX", limits->text("imex"));
    return Round{{std::move(command)}};
  }
  const auto sections = Sections::read(*result, "the GPU survey");
  if (!sections && result->status != CommandResult::Status::timed_out)
    return failure(host.name, sections.error().message, kDriverRemedy);
  const KernelLogs logs = kernel_logs_of(host.name, context.results);
  if (wanted(context.params, "xid"))
    if (auto command = kernel_log_wanted(host.name, logs, context.params.duration("xid_window")))
      return Round{{std::move(*command)}};
  return judge(context, sections, logs, *limits);
}

std::optional<Error> check(const Params& params) {
  if (const auto limits = limits_of(params); !limits) return limits.error();
  if (params.duration("xid_window") <= Duration(0))
    return Error{"'xid_window' must be above zero; to ignore the log, add `xid` to `skip`"};
  return check_warn_xids(params);
}

std::vector<ParamSpec> params() {
  using enum ParamType;
  std::vector<ParamSpec> specs{{.name = "profile",
                                .type = file,
                                .help = "A YAML file whose map `gpu` gives any of the parameters from gpus to imex"}};
  append(specs, limit_params());
  append(specs,
         {{.name = "max_corrected_errors",
           .type = integer,
           .help = "Corrected ECC errors since the driver was loaded",
           .fallback = 20'000'000},
          {.name = "max_remapped_rows",
           .type = integer,
           .help = "Rows remapped for uncorrectable errors",
           .fallback = 512},
          {.name = "xid_window", .type = duration, .help = "How far back Xid errors count", .fallback = "2h"},
          {.name = "warn_xids",
           .type = list,
           .help = "Xid and SXid codes that only warn; by default those that jobs cause or that NVIDIA says to ignore",
           .fallback = harmless_codes()},
          launcher_param("where GPUs are hidden from plain SSH"),
          skip_param({"ecc", "remapping", "throttle", "temperature", "power", "pcie", "nvlink", "fabric", "xid"})});
  return specs;
}

Names programs(const Params& params) {
  Names needed{program_for("nvidia-smi", params)};
  if (wanted(params, "fabric") && params.flag("fabric_manager")) append(needed, {"systemctl", "nv-fabricmanager"});
  return needed;
}

}  // namespace
}  // namespace gpu

Kind gpu_health_kind() {
  return {.name = "gpu.health",
          .summary = "Every GPU is present, cool, unthrottled, fully linked and free of memory and Xid errors",
          .scope = Scope::each_host,
          .params = gpu::params(),
          .metrics = {{"gpus", "", Better::higher, "GPUs in the host"},
                      {"model", "", Better::unknown, "Their product name"},
                      {"driver", "", Better::unknown, "Driver version"},
                      {"throttled_gpus", "", Better::lower, "GPUs slowed by heat or by the power brake"},
                      {"xids", "", Better::lower, "Distinct pairs of device and Xid or SXid code in the window"},
                      {"temperature", "C", Better::lower, "Each GPU's core temperature"},
                      {"memory_temperature", "C", Better::lower, "Each GPU's memory temperature"},
                      {"power", "W", Better::unknown, "Each GPU's power draw"},
                      {"power_limit", "W", Better::higher, "Each GPU's power limit"},
                      {"pcie_width", "", Better::higher, "Each GPU's PCIe lanes"},
                      {"nvlinks", "", Better::higher, "Each GPU's active NVLinks"},
                      {"ecc_uncorrected", "", Better::lower, "Each GPU's uncorrected errors since the driver loaded"},
                      {"throttle_reasons", "", Better::unknown, "Each GPU's harmful clock reasons, or none"}},
          .tested_against =
              "real captured output of nvidia-smi (drivers 515 to 595) and dmesg; a sick NVLink fabric and IMEX only "
              "in their published format; no GPU",
          .next = gpu::next,
          .check = gpu::check,
          .programs = gpu::programs};
}

}  // namespace migrate::steps
