#include "steps/gpu/pcie_paths.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "steps/gpu/survey.hpp"

namespace migrate::steps::gpu {
namespace {

using Role = PciDevice::Role;

constexpr std::array<double, 7> kSpeedOfGeneration{2.5, 5, 8, 16, 32, 64, 128};  // GT/s, from generation 1

// A device, or a switch's upstream port, and the port that it is plugged into.
struct Link {
  const PciDevice* lower;
  const PciDevice* upper;  // null in a virtual machine

  // Both ends report the same state. A virtual function reports none.
  const PciDevice* reporter() const {
    for (const PciDevice* end : {lower, upper})
      if (end != nullptr && end->width > 0) return end;
    return nullptr;
  }
};

// Going up, the bridges alternate between a link's upper end and the next link's lower end.
std::vector<Link> links_above(const PciDevice& device, const PciDevices& devices) {
  auto ends = bridges_above(device, devices);
  ends.insert(ends.begin(), &device);
  std::vector<Link> links;
  for (std::size_t at = 0; at < ends.size(); at += 2)
    links.push_back({ends[at], at + 1 < ends.size() ? ends[at + 1] : nullptr});
  return links;
}

template <typename T>
std::optional<T> least(std::optional<T> first, std::optional<T> second) {
  return first && second ? std::min(first, second) : first ? first : second;
}

// An adapter or a GPU needs all its lanes, whatever its slot offers. Grace's GPUs carry their data over C2C.
std::optional<std::int64_t> due_width(const Link& link) {
  const bool on_grace = link.lower->role == Role::gpu && link.upper != nullptr && link.upper->by_nvidia;
  if (link.lower->role != Role::bridge && !on_grace && link.lower->max_width) return link.lower->max_width;
  return least(link.lower->max_width, link.upper != nullptr ? link.upper->max_width : std::nullopt);
}

std::optional<double> due_speed(const Link& link, const PcieDesign& design) {
  std::optional<double> slot = link.upper != nullptr ? link.upper->max_speed : std::nullopt;
  if (design.generation) slot = kSpeedOfGeneration.at(static_cast<std::size_t>(*design.generation - 1));
  return least(link.lower->max_speed, slot);
}

// "x8, not x16"; empty for a sound link.
std::string shortfall_of(const Link& link, const PcieDesign& design) {
  const PciDevice& state = *link.reporter();
  Names faults;
  if (const auto width = due_width(link); state.width < width)
    faults.push_back(fmt::format("x{}, not x{}", *state.width, *width));
  // An idle GPU may lower the speed of its own link, so gpu.health judges that with its power state.
  if (const auto speed = due_speed(link, design); link.lower->role != Role::gpu && state.speed && state.speed < speed)
    faults.push_back(fmt::format("at {} GT/s, not {} GT/s", *state.speed, *speed));
  return join(faults, " and ");
}

bool carries_training(const PciDevice& device, const PciDevices& devices, const PcieDesign& design) {
  if (device.role != Role::adapter) return device.role == Role::gpu;
  if (!design.adapters.empty()) return has(design.adapters, device.address);
  return device.infiniband || beside_gpu(device, devices);
}

void report_unseen(const std::string& why, const PcieDesign& design, HostReport& report) {
  constexpr const char* kRemedy = "It needs pciutils and `sudo: true`.";
  report.measure("degraded_links", Missing{why});
  if (design.generation) return report_unchecked(report, "pcie", why, kRemedy);
  report.warning("the PCIe links were not checked: " + why, kRemedy);
}

}  // namespace

void judge_pcie_paths(const Result<PciDevices>& devices, const PcieDesign& design, HostReport& report) {
  if (!devices) return report_unseen(devices.error().message, design, report);
  std::set<std::pair<std::int64_t, std::int64_t>> judged;  // the functions on one bus share their link
  std::size_t degraded = 0;
  for (const auto& device : *devices) {
    if (!carries_training(device, *devices, design)) continue;
    const auto owner = fmt::format("{} {}", device.role == Role::gpu ? "GPU" : "adapter", device.address);
    for (const Link& link : links_above(device, *devices)) {
      if (link.reporter() == nullptr || !judged.emplace(link.lower->domain, link.lower->bus).second) continue;
      const std::string shortfall = shortfall_of(link, design);
      if (shortfall.empty()) continue;
      ++degraded;
      const bool own = link.lower == &device;
      report.error(
          fmt::format("the PCIe link of {} is {}",
                      own ? owner : fmt::format("switch {}, above {},", link.lower->address, owner), shortfall),
          fmt::format("Reseat {}, and check the slot's lanes and speed in the BIOS. If the slots are of an older "
                      "generation by design, correct `pcie_generation`.",
                      own ? "it" : "the switch's board and cables"));
    }
  }
  if (judged.empty()) return report_unseen("lspci shows the link of no GPU or adapter", design, report);
  report.count("degraded_links", degraded);
}

}  // namespace migrate::steps::gpu
