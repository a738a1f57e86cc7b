#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"
#include "steps/gpu/topology.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

using Words = std::vector<std::string_view>;

bool is_gpu(std::string_view name) {
  return name.size() > 3 && name.starts_with("GPU") &&
         name.find_first_not_of("0123456789", 3) == std::string_view::npos;
}

// The header is underlined even in a file, and a paste may have lost the escape character.
std::string without_styles(std::string_view output) {
  static const Pattern style(R"((?:\x1b|\^\[|\\x1b|\x{fffd})?\[\d+m)");
  return style.erased_from(output);
}

// The devices that a header line names; none for any other line.
Words columns_of(Words words) {
  if (words.empty() || !is_gpu(words.front()) || has(words, "X")) return {};
  const auto affinity = std::ranges::find_if(words, [](auto word) { return word == "CPU" || word == "NUMA"; });
  if (affinity == words.end()) return {};
  words.erase(affinity, words.end());
  return words;
}

Result<std::vector<std::string>> nic_names(const Words& columns, std::string_view output) {
  static const Pattern entry(R"(^\s*(NIC\d+): *(\S+))");
  const auto legend = entry.search_all(output);
  std::vector<std::string> names;
  for (const auto column : columns) {
    if (is_gpu(column)) continue;
    const auto named = std::ranges::find_if(legend, [&](const auto& match) { return match[1] == column; });
    if (named == legend.end() && contains(output, "NIC Legend"))
      return Error{fmt::format("the output is cut off: the NIC legend lacks {}", printable(column))};
    names.emplace_back(named == legend.end() ? column : (*named)[2]);
  }
  return names;
}

Result<GpuPlace> place_of(const Words& row, const Words& columns, const std::vector<std::string>& nics) {
  GpuPlace place{.gpu = std::string(row[0].substr(3))};
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const auto cell = row[column + 1] == "SOC" ? "SYS" : row[column + 1];  // its name in old drivers
    if (is_gpu(columns[column])) {
      if (cell.starts_with("NV")) ++place.nvlink_peers;
    } else if (distance_rank(cell) < distances().size()) {
      place.nics.push_back({nics[place.nics.size()], std::string(cell)});
    } else {
      return Error{fmt::format("'{}' between {} and {} is not a known distance", printable(cell), row[0],
                               printable(columns[column]))};
    }
  }
  std::ranges::stable_sort(place.nics, {}, [](const NicPath& path) { return distance_rank(path.distance); });
  return place;
}

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  const auto topology = read_topology(output);
  if (!topology) return topology.error();
  Readings readings;
  std::size_t without_nic = 0;
  for (const auto& place : topology->gpus) {
    const auto distance = place.nics.empty() ? "" : place.nics.front().distance;
    if (distance.empty() || distance == "SYS") ++without_nic;
    readings.add("nic_distance", or_missing(distance, "there is no NIC"), "gpu" + place.gpu);
    readings.count("nvlink_peers", place.nvlink_peers, "gpu" + place.gpu);
  }
  readings.count("gpus", topology->gpus.size());
  readings.count("nics", topology->nics.size());
  readings.count("gpus_without_nic", without_nic);
  return readings.take();
}

}  // namespace

const std::vector<std::string>& distances() {
  static const std::vector<std::string> nearest_first{"PIX", "PXB", "PHB", "NODE", "SYS"};
  return nearest_first;
}

std::size_t distance_rank(std::string_view distance) {
  return static_cast<std::size_t>(std::ranges::find(distances(), distance) - distances().begin());
}

Result<Topology> read_topology(std::string_view output) {
  if (trim(output).empty()) return Error{"`nvidia-smi topo -m` printed nothing"};
  const auto plain = without_styles(output);
  Words columns;
  std::vector<Words> rows;
  for (const auto line : split_lines(plain)) {
    auto words = split_words(line);
    if (columns.empty()) {
      columns = columns_of(std::move(words));
    } else if (!words.empty()) {
      rows.push_back(std::move(words));
    }
  }
  if (columns.empty()) return Error{"expected the matrix of `nvidia-smi topo -m`, and got: " + first_line(plain)};
  if (std::set(columns.begin(), columns.end()).size() != columns.size())
    return Error{"the matrix names a device twice"};
  auto nics = nic_names(columns, plain);
  if (!nics) return nics.error();
  Topology topology{.nics = std::move(*nics)};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (i >= rows.size() || rows[i].size() <= columns.size() || rows[i][0] != columns[i] || rows[i][i + 1] != "X")
      return Error{fmt::format("the matrix is cut off: it has no whole row for {}", printable(columns[i]))};
    if (!is_gpu(columns[i])) continue;
    auto place = place_of(rows[i], columns, topology.nics);
    if (!place) return place.error();
    topology.gpus.push_back(std::move(*place));
  }
  return topology;
}

}  // namespace gpu

Format gpu_topology_format() {
  return {.name = "nvidia-smi-topo",
          .summary = "`nvidia-smi topo -m`",
          .metrics = {{"gpus", "", Better::higher, "GPUs in the matrix"},
                      {"nics", "", Better::higher, "RDMA adapters in the matrix"},
                      {"gpus_without_nic", "", Better::lower, "GPUs with no adapter on their NUMA node"},
                      {"nic_distance", "", Better::unknown, "Each GPU's nearest adapter: PIX, PXB, PHB, NODE or SYS"},
                      {"nvlink_peers", "", Better::higher, "GPUs that each GPU reaches over NVLink"}},
          .read = gpu::read};
}

}  // namespace migrate::steps
