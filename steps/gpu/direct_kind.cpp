#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/gpu/direct.sh.hpp"
#include "steps/gpu/modules.hpp"
#include "steps/gpu/pci.hpp"
#include "steps/gpu/survey.hpp"
#include "steps/gpu/topology.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

using Role = PciDevice::Role;
using Devices = std::vector<PciDevice>;

constexpr const char* kSurvey = "direct";

// DMA-BUF needs the open kernel module, and Linux 5.12.
std::optional<std::string> why_no_dma_buf(const Sections& sections) {
  static const Pattern release(R"(\A(\d{1,4})\.(\d{1,4}))");
  const auto driver = sections.output("driver", "cat /proc/driver/nvidia/version");
  if (!driver) return driver.error().message;
  if (!contains(*driver, "Open Kernel Module")) return "the driver is not the open kernel module";
  const auto kernel = sections.output("kernel", "uname");
  const auto version = kernel ? release.search(*kernel) : std::nullopt;
  if (!version) return "the kernel's version is unknown";
  if (std::pair(*parse_integer((*version)[1]), *parse_integer((*version)[2])) <
      std::pair<std::int64_t, std::int64_t>(5, 12))
    return fmt::format("Linux {} is older than 5.12", (*version)[0]);
  return std::nullopt;
}

void judge_memory_path(const Sections& sections, HostReport& report) {
  const auto modules = read_section(sections, "modules", "lsmod", read_modules);
  if (!modules) return report_unchecked(report, "gpudirect", modules.error().message, "Run lsmod on the host.");
  if (modules->has_peer_memory()) return report.measure("gpudirect", "peermem");
  const auto why_not = why_no_dma_buf(sections);
  report.measure("gpudirect", why_not ? "none" : "dma-buf");
  if (why_not)
    report.error(
        "GPUDirect RDMA is not possible: nvidia_peermem is not loaded, and DMA-BUF is ruled out because " + *why_not,
        "Run `modprobe nvidia-peermem` and add it to /etc/modules-load.d, or install the open kernel module.");
}

bool leads_to_any(const PciDevice& bridge, const Devices& devices, Role role) {
  return std::ranges::any_of(devices,
                             [&](const PciDevice& device) { return device.role == role && bridge.leads_to(device); });
}

// Whether the device shares a root port with a GPU.
bool beside_gpu(const PciDevice& device, const Devices& devices) {
  return std::ranges::any_of(devices, [&](const PciDevice& above) {
    return above.leads_to(device) && leads_to_any(above, devices, Role::gpu);
  });
}

// Traffic turns round in the PCIe switch, so a root port matters only when a GPU hangs on it directly.
bool on_gpu_path(const PciDevice& bridge, const Devices& devices) {
  if (bridge.role != Role::bridge) return false;
  if (!bridge.behind) return true;
  if (bridge.root_port) return leads_to_any(bridge, devices, Role::gpu) && !leads_to_any(bridge, devices, Role::bridge);
  return leads_to_any(bridge, devices, Role::gpu) ||
         (leads_to_any(bridge, devices, Role::adapter) && beside_gpu(bridge, devices));
}

Result<Devices> devices_with_acs_shown(const Sections& sections) {
  auto devices = read_section(sections, "pci", "lspci", read_pci);
  if (!devices) return devices;
  if (std::ranges::any_of(*devices, &PciDevice::denied)) return Error{"lspci shows ACS only to root"};
  if (std::ranges::count(*devices, Role::gpu, &PciDevice::role) == 0) return Error{"lspci lists no NVIDIA GPU"};
  if (std::ranges::none_of(*devices, [](const PciDevice& device) { return device.role == Role::bridge && device.acs; }))
    return Error{"lspci shows no bridge with an ACSCtl line, as in a virtual machine"};
  return devices;
}

void judge_acs(const Sections& sections, HostReport& report) {
  const auto devices = devices_with_acs_shown(sections);
  if (!devices) {
    report.measure("acs_bridges", Missing{devices.error().message});
    return report_unchecked(report, "acs", devices.error().message,
                            "Install pciutils, and set `sudo: true` on the step.");
  }
  std::vector<std::string> enabled;
  for (const auto& device : *devices) {
    const bool redirects = device.acs_has("SrcValid+") || device.acs_has("ReqRedir+") || device.acs_has("CmpltRedir+");
    if (redirects && on_gpu_path(device, *devices)) enabled.push_back(device.address);
    if (device.role == Role::adapter && device.narrow() && beside_gpu(device, *devices))
      report.warning(
          fmt::format("the PCIe link of adapter {} is x{}, not x{}", device.address, *device.width, *device.max_width),
          "Reseat the adapter, and check that its slot has the lanes.");
  }
  report.count("acs_bridges", enabled.size());
  if (!enabled.empty())
    report.error(
        fmt::format("ACS is on at PCI bridge {}, which sends GPU-to-NIC traffic through the CPU", join(enabled, ", ")),
        fmt::format("Turn ACS off in the BIOS, or at each boot for each bridge: `setpci -s {} ECAP_ACS+0x6.w=0000`.",
                    enabled.front()));
}

void judge_placement(const Sections& sections, const Params& params, HostReport& report) {
  const auto topology = read_section(sections, "topology", "nvidia-smi topo", read_topology);
  if (!topology) return report_unchecked(report, "numa", topology.error().message, kDriverRemedy);
  const auto adapters = params.list("adapters");
  for (const auto& adapter : adapters)
    if (!has(topology->nics, adapter))
      report.error(fmt::format("adapter {} is not in `nvidia-smi topo -m`", adapter),
                   "Check its name and its driver with ibstat.");
  std::size_t too_far = 0;
  const auto& limit = params.text("max_distance");
  for (const auto& place : topology->gpus) {
    const auto nearest = std::ranges::find_if(
        place.nics, [&](const NicPath& path) { return adapters.empty() || has(adapters, path.nic); });
    const bool has_nic = nearest != place.nics.end();
    report.measure("nic_distance", or_missing(has_nic ? nearest->distance : "", "there is no adapter"),
                   "gpu" + place.gpu);
    if (has_nic && distance_rank(nearest->distance) <= distance_rank(limit)) continue;
    ++too_far;
    if (!has_nic) continue;
    report.error(fmt::format("GPU {} has no adapter {}: the nearest, {}, is at {}", place.gpu,
                             limit == "NODE" ? "on its NUMA node" : "within " + limit, nearest->nic, nearest->distance),
                 "Find the missing adapter with ibstat and lspci, or move one to a slot beside this GPU.");
  }
  report.count("gpus_without_nic", too_far);
  if (topology->nics.empty())
    report.error("`nvidia-smi topo -m` shows no RDMA adapter",
                 "Load the adapters' driver (mlx5_ib), and check with ibstat.");
}

void judge_memlock(const Sections& sections, bool in_job, HostReport& report) {
  const auto output = in_job ? sections.output("job-memlock", "the launcher") : sections.output("memlock", "prlimit");
  const auto limits = output ? split_words(*output) : std::vector<std::string_view>{};
  if (limits.empty())
    return report_unchecked(report, "memlock", output ? "prlimit printed nothing" : output.error().message,
                            in_job ? "Run the launcher by hand on the host." : "Install util-linux.");
  const auto finite = std::ranges::find_if(limits, [](auto limit) { return limit != "unlimited"; });
  std::string limit = finite == limits.end() ? "unlimited" : first_line(*finite);
  if (const auto bytes = parse_integer(limit); bytes >= 0) limit = format_bytes(static_cast<std::uint64_t>(*bytes));
  report.measure(in_job ? "job_memlock" : "memlock", limit);
  if (finite == limits.end()) return;
  report.error(fmt::format("memlock is {} {}, not unlimited, so RDMA cannot pin its buffers", limit,
                           in_job ? "inside a job" : "over SSH"),
               in_job ? "Set LimitMEMLOCK=infinity for slurmd, and PropagateResourceLimitsExcept=MEMLOCK in slurm.conf."
                      : "Set the soft and hard memlock to unlimited, for * and for root, in /etc/security/limits.d.");
}

Next next(const Context& context) {
  const auto& host = *context.hosts.front();
  const auto& params = context.params;
  const auto* result = context.results.find(host.name, kSurvey);
  if (result == nullptr) return Round{{survey(host, kSurvey, embedded::steps_gpu_direct_sh, params)}};
  const auto sections = Sections::read(*result, "the GPUDirect survey");
  if (!sections) return failure(host.name, sections.error().message, kDriverRemedy);
  Done done;
  HostReport report(done, host.name);
  if (wanted(params, "gpudirect")) judge_memory_path(*sections, report);
  if (wanted(params, "acs")) judge_acs(*sections, report);
  if (wanted(params, "numa")) judge_placement(*sections, params, report);
  if (wanted(params, "memlock")) judge_memlock(*sections, false, report);
  if (wanted(params, "memlock") && !params.text("launcher").empty()) judge_memlock(*sections, true, report);
  note_skipped(params, report);
  return done;
}

std::vector<std::string> checks() { return {"gpudirect", "acs", "numa", "memlock"}; }

std::optional<Error> check(const Params& params) {
  if (std::ranges::any_of(checks(), [&](const auto& name) { return wanted(params, name); })) return std::nullopt;
  return Error{"'skip' leaves nothing to check"};
}

Names programs(const Params& params) {
  Names needed;
  if (wanted(params, "gpudirect")) needed.emplace_back("lsmod");
  if (wanted(params, "acs")) needed.emplace_back("lspci");
  if (wanted(params, "numa")) needed.push_back(program_for("nvidia-smi", params));
  if (wanted(params, "memlock")) needed.push_back(program_for("prlimit", params));
  return needed;
}

}  // namespace
}  // namespace gpu

Kind gpu_direct_kind() {
  return {.name = "gpu.direct",
          .summary =
              "The host allows GPUDirect RDMA: peer memory or DMA-BUF, ACS off, a NIC near each GPU, unlimited "
              "memlock. Needs `sudo: true`",
          .scope = Scope::each_host,
          .params = {{.name = "adapters",
                      .type = ParamType::list,
                      .help = "The compute fabric's adapters; else any RDMA adapter counts"},
                     {.name = "max_distance",
                      .help = "How far each GPU's nearest adapter may be; NODE is its NUMA node",
                      .fallback = "NODE",
                      .choices = gpu::distances()},
                     gpu::launcher_param("to check memlock inside a job too"),
                     gpu::skip_param(gpu::checks())},
          .metrics = {{"gpudirect", "", Better::unknown, "peermem, dma-buf or none"},
                      {"acs_bridges", "", Better::lower, "Bridges on a GPU-to-NIC path that have ACS on"},
                      {"gpus_without_nic", "", Better::lower, "GPUs with no adapter within max_distance"},
                      {"nic_distance", "", Better::unknown, "Each GPU's nearest adapter: PIX, PXB, PHB, NODE or SYS"},
                      {"memlock", "", Better::unknown, "The limit on locked memory"},
                      {"job_memlock", "", Better::unknown, "The same inside a job, given `launcher`"}},
          .tested_against =
              "real captured output of nvidia-smi topo, lsmod and lspci, and the real prlimit; ACSCtl "
              "lines only in their published format; no GPU",
          .next = gpu::next,
          .check = gpu::check,
          .programs = gpu::programs};
}

}  // namespace migrate::steps
