#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/numbers.hpp"
#include "steps/common/readings.hpp"
#include "steps/gpu/acs.hpp"
#include "steps/gpu/direct.sh.hpp"
#include "steps/gpu/modules.hpp"
#include "steps/gpu/pcie_paths.hpp"
#include "steps/gpu/survey.hpp"
#include "steps/gpu/topology.hpp"
#include "steps/ib/local_port.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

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

PcieDesign design_of(const Sections& sections, const Names& adapters, const Params& params) {
  static const Pattern address(R"(/([[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\.[0-7])$)");
  PcieDesign design;
  if (params.has("pcie_generation")) design.generation = params.integer("pcie_generation");
  if (const auto slots = sections.output("slots", "readlink"))
    for (const auto& found : address.search_all(*slots)) design.adapters.emplace_back(found[1]);
  if (design.adapters.size() != adapters.size()) design.adapters.clear();
  return design;
}

// NCCL uses GPUDirect RDMA up to PXB. On Grace it also does through the GPU's own CPU, which nvidia-smi shows as NODE.
std::string distance_limit(const Sections& sections, const Result<PciDevices>& devices, const Params& params) {
  if (params.has("max_distance")) return params.text("max_distance");
  const auto kernel = sections.output("kernel", "uname");
  const bool grace = devices ? has_nvidia_cpu(*devices) : kernel && contains(*kernel, "aarch64");
  return grace ? "NODE" : "PXB";
}

void judge_placement(const Sections& sections, const Names& adapters, const std::string& limit, HostReport& report) {
  const auto topology = read_section(sections, "topology", "nvidia-smi topo", read_topology);
  if (!topology) return report_unchecked(report, "numa", topology.error().message, kDriverRemedy);
  for (const auto& adapter : adapters)
    if (!has(topology->nics, adapter))
      report.error(fmt::format("adapter {} is not in `nvidia-smi topo -m`, which has: {}", adapter,
                               printable(join(topology->nics, ", "))),
                   "Correct `adapters`, or name this host's own in the inventory (`devices_variable`).");
  std::size_t too_far = 0;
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
                             nearest->distance == "SYS" ? "on its NUMA node" : "within " + limit, nearest->nic,
                             nearest->distance),
                 "NCCL will not use GPUDirect RDMA that far. See that `adapters` names this GPU's own adapter, or move "
                 "one to a slot beside it. Where jobs raise NCCL_NET_GDR_LEVEL, raise `max_distance` to match.");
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

Result<Names> adapters_of(const Host& host, const Params& params) {
  if (params.list("adapters").empty()) return Names{};
  const auto ports = ib::ports_of(host, params, "adapters");
  if (!ports) return ports.error();
  Names adapters;
  for (const auto& port : *ports)
    if (!has(adapters, port.device)) adapters.push_back(port.device);
  return adapters;
}

Next next(const Context& context) {
  const auto& host = *context.hosts.front();
  const auto& params = context.params;
  const auto* result = context.results.find(host.name, kSurvey);
  const auto adapters = adapters_of(host, params);
  if (!adapters) return failure(host.name, adapters.error().message, "Correct the inventory.");
  if (result == nullptr) {
    auto command = survey(host, kSurvey, embedded::steps_gpu_direct_sh, params);
    command.env.emplace_back("ADAPTERS", join(*adapters, " "));
    return Round{{std::move(command)}};
  }
  const auto sections = Sections::read(*result, "the GPUDirect survey");
  if (!sections) return failure(host.name, sections.error().message, kDriverRemedy);
  Done done;
  HostReport report(done, host.name);
  if (wanted(params, "gpudirect")) judge_memory_path(*sections, report);
  const auto devices = read_section(*sections, "pci", "lspci", read_pci);
  if (wanted(params, "acs")) judge_acs(devices, report);
  if (wanted(params, "pcie")) judge_pcie_paths(devices, design_of(*sections, *adapters, params), report);
  if (wanted(params, "numa")) judge_placement(*sections, *adapters, distance_limit(*sections, devices, params), report);
  if (wanted(params, "memlock")) judge_memlock(*sections, false, report);
  if (wanted(params, "memlock") && !params.text("launcher").empty()) judge_memlock(*sections, true, report);
  note_skipped(params, report);
  return done;
}

std::vector<std::string> checks() { return {"gpudirect", "acs", "pcie", "numa", "memlock"}; }

std::optional<Error> check(const Params& params) {
  if (auto error = check_ranges(params, {{"pcie_generation", 1, 7}})) return error;
  if (const auto ports = ib::local_ports(params, "adapters"); !ports && !params.list("adapters").empty())
    return ports.error();
  if (std::ranges::any_of(checks(), [&](const auto& name) { return wanted(params, name); })) return std::nullopt;
  return Error{"'skip' leaves nothing to check"};
}

Names programs(const Params& params) {
  Names needed;
  if (wanted(params, "gpudirect")) needed.emplace_back("lsmod");
  if (wanted(params, "acs") || (wanted(params, "pcie") && params.has("pcie_generation"))) needed.emplace_back("lspci");
  if (wanted(params, "numa")) needed.push_back(program_for("nvidia-smi", params));
  if (wanted(params, "memlock")) needed.push_back(program_for("prlimit", params));
  return needed;
}

}  // namespace
}  // namespace gpu

Kind gpu_direct_kind() {
  return {
      .name = "gpu.direct",
      .summary =
          "The host allows GPUDirect RDMA: peer memory or DMA-BUF, the right ACS, full PCIe links, a NIC near each "
          "GPU, unlimited memlock. Needs `sudo: true`",
      .scope = Scope::each_host,
      .params =
          {{.name = "adapters",
            .type = ParamType::list,
            .help = "The compute fabric's adapters; else any RDMA adapter counts"},
           ib::devices_variable_param(),
           {.name = "pcie_generation",
            .type = ParamType::integer,
            .help = "The generation of the host's slots; else each link needs what both its ends can do"},
           {.name = "max_distance",
            .help =
                "How far each GPU's nearest adapter may be; by default as far as NCCL allows: PXB, or NODE on Grace",
            .choices = gpu::distances()},
           gpu::launcher_param("to check memlock inside a job too"),
           gpu::skip_param(gpu::checks())},
      .metrics = {{"gpudirect", "", Better::unknown, "peermem, dma-buf or none"},
                  {"acs_bridges", "", Better::lower, "Bridges on a GPU-to-NIC path whose ACS is wrong"},
                  {"degraded_links", "", Better::lower, "PCIe links above a GPU or adapter that are slow or narrow"},
                  {"gpus_without_nic", "", Better::lower, "GPUs with no adapter within max_distance"},
                  {"nic_distance", "", Better::unknown, "Each GPU's nearest adapter: PIX, PXB, PHB, NODE or SYS"},
                  {"memlock", "", Better::unknown, "The limit on locked memory"},
                  {"job_memlock", "", Better::unknown, "The same inside a job, given `launcher`"}},
      .tested_against =
          "real captured output of nvidia-smi topo, lsmod and lspci, and the real prlimit; ACSCtl "
          "lines and Grace only in their published format; no GPU",
      .next = gpu::next,
      .check = gpu::check,
      .programs = gpu::programs};
}

}  // namespace migrate::steps
