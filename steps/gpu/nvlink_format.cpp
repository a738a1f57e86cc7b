#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"
#include "steps/gpu/nvlink.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

std::size_t listed(const GpuLinks& links) { return links.speeds.size() + links.inactive.size(); }

std::optional<Error> why_incomplete(const std::vector<GpuLinks>& gpus) {
  for (const auto& links : gpus)
    if (listed(links) == 0 && !links.all_inactive)
      return Error{fmt::format("no link is listed for GPU {}: it has none, or the output is cut off", links.gpu)};
  const auto& last = gpus.back();
  const bool shortest = gpus.size() > 1 && std::all_of(gpus.begin(), gpus.end() - 1,
                                                       [&](const auto& other) { return listed(other) > listed(last); });
  if (!shortest || last.all_inactive) return std::nullopt;
  return Error{fmt::format("the output is cut off: GPU {} lists only {}", last.gpu, count_of(listed(last), "link"))};
}

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  const auto gpus = read_nvlinks(output);
  if (!gpus) return gpus.error();
  Readings readings;
  std::vector<double> speeds;
  std::size_t inactive = 0;
  std::size_t degraded = 0;
  for (const auto& links : *gpus) {
    readings.count("links", links.speeds.size(), "gpu" + links.gpu);
    append(speeds, links.speeds);
    inactive += links.inactive.size();
    if (links.all_inactive || !links.inactive.empty()) ++degraded;
  }
  const bool countable = std::ranges::none_of(*gpus, &GpuLinks::all_inactive);
  readings.count("gpus", gpus->size());
  readings.count("active_links", speeds.size());
  readings.add("inactive_links", countable ? Reading(static_cast<double>(inactive))
                                           : Missing{"a GPU whose links are all inactive does not list them"});
  readings.count("degraded_gpus", degraded);
  readings.add("min_speed", speeds.empty() ? Missing{"no link is active"} : Reading(std::ranges::min(speeds)));
  return readings.take();
}

}  // namespace

Result<std::vector<GpuLinks>> read_nvlinks(std::string_view output) {
  static const Pattern heading(R"(\AGPU (\d+):)");
  static const Pattern link(R"(\ALink (\d+): *(?:([\d.]+) GB/s|<\w+>)\z)");
  if (trim(output).empty()) return Error{"`nvidia-smi nvlink -s` printed nothing"};
  std::vector<GpuLinks> gpus;
  for (auto line : split_lines(output)) {
    line = trim(line);
    if (const auto gpu = heading.search(line)) {
      if (std::ranges::count(gpus, (*gpu)[1], &GpuLinks::gpu) > 0)
        return Error{fmt::format("GPU {} is listed twice; give one host's output", (*gpu)[1])};
      gpus.push_back({.gpu = std::string((*gpu)[1])});
    } else if (gpus.empty()) {
      continue;
    } else if (const auto state = link.search(line)) {
      const auto speed = parse_number((*state)[2]).value_or(0);
      if (speed > 0) gpus.back().speeds.push_back(speed);
      if (speed <= 0) gpus.back().inactive.emplace_back((*state)[1]);
    } else if (contains(to_lower(line), "all links are inactive")) {
      gpus.back().all_inactive = true;
    } else if (line.starts_with("Link") || line.starts_with("Unable") || line.starts_with("NVML")) {
      return Error{"expected a link's speed, and got: " + first_line(line)};
    }
  }
  if (gpus.empty()) return Error{"expected the output of `nvidia-smi nvlink -s`, and got: " + first_line(output)};
  if (auto error = why_incomplete(gpus)) return *error;
  return gpus;
}

}  // namespace gpu

Format gpu_nvlink_format() {
  return {.name = "nvidia-smi-nvlink",
          .summary = "`nvidia-smi nvlink -s`",
          .metrics = {{"gpus", "", Better::higher, "GPUs listed"},
                      {"active_links", "", Better::higher, "Links that are up"},
                      {"inactive_links", "", Better::lower, "Links that are down"},
                      {"degraded_gpus", "", Better::lower, "GPUs with any link down"},
                      {"min_speed", "GB/s", Better::higher, "The slowest active link"},
                      {"links", "", Better::higher, "Each GPU's active links"}},
          .read = gpu::read};
}

}  // namespace migrate::steps
