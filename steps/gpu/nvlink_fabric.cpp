#include "steps/gpu/nvlink_fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"

namespace migrate::steps::gpu {
namespace {

constexpr const char* kManagerRemedy =
    "Install the fabric manager of the driver's exact version, run `systemctl enable --now nvidia-fabricmanager`, and "
    "read /var/log/fabricmanager.log.";
constexpr const char* kHostFabricRemedy =
    "Read /var/log/fabricmanager.log, then reset the GPUs or reboot. If that does not mend it, have the baseboard "
    "serviced. Where the GPUs have no NVSwitch by design, set `nvlink_domain: none`.";
constexpr const char* kRackFabricRemedy =
    "Check the fabric manager and this tray's partition on the rack's NVLink switches, then reset the GPUs. If that "
    "does not mend it, reseat the tray.";

// How far the NVLink fabric that the GPUs must have joined reaches.
enum class Reach { none, host, rack };

Reach reach_of(const SmiReport& smi, const Params& limits) {
  static const Pattern rack_scale(R"(\bGB[23]00\b)");
  if (!limits.has("nvlink_domain")) return rack_scale.found_in(smi.models()) ? Reach::rack : Reach::none;
  const std::string& named = limits.text("nvlink_domain");
  return named == "rack" ? Reach::rack : named == "host" ? Reach::host : Reach::none;
}

// By a section that ran `systemctl is-active`.
std::optional<std::string> why_not_running(const Sections& sections, std::string_view service) {
  const auto state = sections.output(service, "systemctl");
  if (!state) return state.error().message;
  if (trim(*state) == "active") return std::nullopt;
  return fmt::format("its state is '{}'", first_line(*state));
}

void judge_manager_service(const Sections& sections, const SmiReport& smi, HostReport& report) {
  static const Pattern version(R"(version is *: *(\d[\d.]*))");
  if (const auto why = why_not_running(sections, "fabric-manager"))
    report.error(
        "the fabric manager is not running: " + *why,
        fmt::format("{} On a host without NVSwitches of its own, set `fabric_manager: false`.", kManagerRemedy));
  const auto printed = sections.output("fabric-manager-version", "nv-fabricmanager");
  const auto match = printed ? version.search(*printed) : std::nullopt;
  if (!match)
    return report.error("the fabric manager's version is unknown: " +
                            (printed ? "nv-fabricmanager gave none" : printed.error().message),
                        kManagerRemedy);
  if ((*match)[1] != smi.driver)
    report.error(fmt::format("the fabric manager is {} and the driver is {}", (*match)[1], smi.driver), kManagerRemedy);
}

void judge_imex(const Sections& sections, HostReport& report) {
  const auto why = why_not_running(sections, "imex");
  if (!why) return;
  report.error("IMEX is not running, so jobs cannot use NVLink between hosts: " + *why,
               "Run `systemctl enable --now nvidia-imex`, and check it with `nvidia-imex-ctl -N`. Where each job "
               "starts its own, set `imex: false`.");
}

// Why the GPU is no sound member; empty when it is one.
Names membership_faults(const Gpu& gpu, Reach reach, const Params& limits) {
  if (gpu.fabric_state.empty()) return {"it reports no fabric state, or 'Not Supported'"};
  Names faults;
  if (gpu.fabric_state != "Completed" || gpu.fabric_status != "Success")
    faults.push_back(fmt::format("state '{}', status '{}'", gpu.fabric_state, gpu.fabric_status));
  append(faults, gpu.fabric_faults);
  if (reach != Reach::rack) return faults;
  const bool uuid_expected = limits.has("nvlink_domain") || !gpu.fabric_cluster.empty();
  if (uuid_expected && domain_of(gpu).empty()) faults.emplace_back("it has no cluster UUID");
  if (gpu.fabric_partitioned == "False") faults.emplace_back("partition_assigned 'False'");
  return faults;
}

void judge_members(const SmiReport& smi, Reach reach, const Params& limits, HostReport& report) {
  std::map<std::string, Names> indexes_by_fault;
  std::set<std::string> domains;
  for (const auto& gpu : smi.gpus) {
    if (const Names faults = membership_faults(gpu, reach, limits); !faults.empty()) {
      indexes_by_fault[join(faults, ", ")].push_back(std::to_string(gpu.index));
    } else {
      domains.insert(domain_of(gpu));
    }
  }
  for (const auto& [fault, indexes] : indexes_by_fault)
    report.error(fmt::format("GPU {}: not a sound member of the NVLink fabric ({})", join(indexes, ", "), fault),
                 reach == Reach::rack ? kRackFabricRemedy : kHostFabricRemedy);
  if (reach == Reach::rack && domains.size() > 1)
    report.error("the GPUs are in different NVLink domains: " + join({domains.begin(), domains.end()}, ", "),
                 kRackFabricRemedy);
}

}  // namespace

std::string domain_of(const Gpu& gpu) {
  if (gpu.fabric_cluster.find_first_not_of("0-") == std::string::npos) return "";
  return printable(gpu.fabric_cluster + "/" + gpu.fabric_clique);
}

// An A100 reports no fabric state although it needs the service; an NVL72 tray reports one and runs no service.
void judge_fabric(const Sections& sections, const SmiReport& smi, const Params& limits, HostReport& report) {
  const Reach reach = reach_of(smi, limits);
  const bool registers = std::ranges::any_of(smi.gpus, [](const Gpu& gpu) { return !gpu.fabric_state.empty(); });
  if (limits.has("fabric_manager") ? limits.flag("fabric_manager") : registers && reach != Reach::rack)
    judge_manager_service(sections, smi, report);
  if (limits.flag("imex")) judge_imex(sections, report);
  if (registers || reach != Reach::none) judge_members(smi, reach, limits, report);
}

}  // namespace migrate::steps::gpu
