#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"
#include "steps/gpu/smi.hpp"
#include "steps/gpu/smi_fields.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

// One field's paths in XML and in text, from old drivers to new.
using Paths = std::initializer_list<std::string_view>;

std::string text_at(const SmiFields& fields, Paths paths) {
  for (const auto path : paths) {
    const auto found = fields.find(path);
    if (found == fields.end()) continue;
    const auto& text = found->second;
    if (!text.empty() && text != "N/A" && !text.starts_with('[') && !text.ends_with("deprecated")) return text;
  }
  return "";
}

// "81559 MiB", "16x"
std::optional<double> leading_number(std::string_view text) {
  return parse_number(text.substr(0, text.find_first_of(" x")));
}

std::optional<double> number_at(const SmiFields& fields, Paths paths) { return leading_number(text_at(fields, paths)); }

// From driver 610 a deprecation notice follows the version.
std::string version_at(const SmiFields& fields, Paths paths) {
  const auto text = text_at(fields, paths);
  return text.find_first_of("0123456789") == 0 ? text.substr(0, text.find(' ')) : "";
}

std::optional<bool> any_yes(const SmiFields& fields, Paths paths) {
  std::optional<bool> any;
  for (const auto path : paths) {
    const auto text = text_at(fields, {path});
    if (text == "Yes" || text == "1") return true;
    if (text == "No" || text == "0") any = false;
  }
  return any;
}

std::optional<double> volatile_errors(const SmiFields& fields, Paths names) {
  std::optional<double> sum;
  for (const auto name : names)
    if (const auto count = number_at(fields, {fmt::format("ecc_errors/volatile/{}", name)}))
      sum = sum.value_or(0) + *count;
  return sum;
}

std::optional<std::vector<std::string>> throttles_of(const SmiFields& fields) {
  std::vector<std::string> active;
  bool reported = false;
  for (const char* reason : {"hw_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown", "sw_thermal_slowdown"}) {
    for (const char* word : {"event", "throttle"}) {
      const auto state = text_at(fields, {fmt::format("clocks_{0}_reasons/clocks_{0}_reason_{1}", word, reason),
                                          fmt::format("clocks_{}_reasons/{}", word, reason),
                                          fmt::format("clocks_{}_reasons/hw_slowdown/{}", word, reason)});
      if (state == "Active") active.emplace_back(reason);
      if (std::string_view(reason) == "hw_slowdown") reported = reported || state == "Not Active";
    }
  }
  if (!reported && active.empty()) return std::nullopt;
  return active;
}

std::string fault_of(const SmiFields& fields) {
  for (const auto& [path, text] : fields)
    if (contains(text, "GPU is lost") || contains(text, "GPU requires reset")) return first_line(text);
  // Minor fields, such as the fan's speed, can say this of a sound GPU.
  for (const char* path : {"product_name", "temperature/gpu_temp", "temperature/gpu_current_temp"})
    if (text_at(fields, {path}) == "Unknown Error") return "Unknown Error";
  return "";
}

void read_memory_health(const SmiFields& fields, Gpu& gpu) {
  gpu.ecc_mode = text_at(fields, {"ecc_mode/current_ecc", "ecc_mode/current"});
  gpu.pending_ecc_mode = text_at(fields, {"ecc_mode/pending_ecc", "ecc_mode/pending"});
  gpu.ecc_corrected = volatile_errors(fields, {"sram_correctable", "dram_correctable", "single_bit/total"});
  gpu.ecc_uncorrected =
      volatile_errors(fields, {"sram_uncorrectable", "sram_uncorrectable_parity", "sram_uncorrectable_secded",
                               "sram_uncorrectable_sec-ded", "dram_uncorrectable", "double_bit/total"});
  gpu.remapped_rows = number_at(fields, {"remapped_rows/remapped_row_unc", "remapped_rows/uncorrectable_error"});
  gpu.repair_pending = any_yes(fields, {"remapped_rows/remapped_row_pending", "remapped_rows/pending",
                                        "retired_pages/pending", "retired_pages/pending_retirement",
                                        "retired_pages/pending_blacklist", "retired_pages/pending_page_blacklist"});
  if (any_yes(fields, {"ecc_errors/channel_repair_pending", "ecc_errors/tpc_repair_pending"}) == true)
    gpu.repair_pending = true;
  gpu.repair_failed =
      any_yes(fields, {"remapped_rows/remapped_row_failure", "remapped_rows/remapping_failure_occurred",
                       "ecc_errors/aggregate/sram_threshold_exceeded", "ecc_errors/unrepairable_memory"});
}

void read_heat_and_power(const SmiFields& fields, Gpu& gpu) {
  gpu.temperature = number_at(fields, {"temperature/gpu_temp", "temperature/gpu_current_temp"});
  gpu.memory_temperature = number_at(fields, {"temperature/memory_temp", "temperature/memory_current_temp"});
  gpu.thermal_margin = number_at(fields, {"temperature/gpu_temp_tlimit", "temperature/gpu_t.limit_temp"});
  const auto highest =
      number_at(fields, {"temperature/gpu_temp_max_gpu_threshold", "temperature/gpu_max_operating_temp"});
  if (!gpu.thermal_margin && highest && gpu.temperature) gpu.thermal_margin = *highest - *gpu.temperature;
  gpu.power = number_at(
      fields, {"power_readings/power_draw", "gpu_power_readings/power_draw", "gpu_power_readings/instant_power_draw",
               "gpu_power_readings/instantaneous_power_draw", "gpu_power_readings/average_power_draw"});
  gpu.power_limit = number_at(fields, {"power_readings/power_limit", "gpu_power_readings/current_power_limit"});
  gpu.default_power_limit =
      number_at(fields, {"power_readings/default_power_limit", "gpu_power_readings/default_power_limit"});
  gpu.throttles = throttles_of(fields);
}

void read_links(const SmiFields& fields, Gpu& gpu) {
  const auto pcie = [&](std::string_view xml, std::string_view text) {
    return number_at(fields, {fmt::format("pci/pci_gpu_link_info/{}", xml), fmt::format("pci/gpu_link_info/{}", text)});
  };
  gpu.pcie_generation = pcie("pcie_gen/current_link_gen", "pcie_generation/current");
  gpu.max_pcie_generation = pcie("pcie_gen/max_link_gen", "pcie_generation/max");
  gpu.pcie_width = pcie("link_widths/current_link_width", "link_width/current");
  gpu.max_pcie_width = pcie("link_widths/max_link_width", "link_width/max");
  gpu.performance_state = text_at(fields, {"performance_state"});
}

// Driver 570 has no summary, so each field is judged.
std::vector<std::string> fabric_faults_of(const SmiFields& fields) {
  constexpr std::pair<const char*, const char*> kHealthy[] = {{"summary", "Healthy"},
                                                              {"bandwidth", "Full"},
                                                              {"route_recovery_in_progress", "False"},
                                                              {"route_unhealthy", "False"},
                                                              {"access_timeout_recovery", "False"},
                                                              {"incorrect_configuration", "None"}};
  std::vector<std::string> faults;
  for (const auto& [name, healthy] : kHealthy) {
    const auto text = text_at(fields, {fmt::format("fabric/health/{}", name)});
    if (text.empty() || text == healthy || text == "False" || text == "Not Supported") continue;
    faults.push_back(fmt::format("{} '{}'", name, first_line(text)));
  }
  return faults;
}

void read_fabric(const SmiFields& fields, Gpu& gpu) {
  gpu.fabric_state = text_at(fields, {"fabric/state"});
  if (gpu.fabric_state == "Not Supported") gpu.fabric_state.clear();
  gpu.fabric_status = text_at(fields, {"fabric/status"});
  gpu.fabric_cluster = text_at(fields, {"fabric/clusteruuid"});
  gpu.fabric_clique = text_at(fields, {"fabric/cliqueid"});
  gpu.fabric_partitioned = text_at(fields, {"fabric/health/partition_assigned"});
  gpu.fabric_faults = fabric_faults_of(fields);
}

Gpu gpu_of(const SmiFields& fields, std::size_t index) {
  Gpu gpu;
  gpu.index = index;
  gpu.bus = short_bus_id(text_at(fields, {"id"}));
  gpu.model = text_at(fields, {"product_name"});
  gpu.vbios = version_at(fields, {"vbios_version"});
  gpu.mig = text_at(fields, {"mig_mode/current_mig", "mig_mode/current"});
  gpu.memory = number_at(fields, {"fb_memory_usage/total"});
  gpu.fault = fault_of(fields);
  gpu.recovery_action = text_at(fields, {"gpu_recovery_action"});
  if (gpu.recovery_action == "None") gpu.recovery_action.clear();
  if (any_yes(fields, {"gpu_reset_status/reset_required", "gpu_reset_status/drain_and_reset_recommended"}) == true)
    gpu.recovery_action = "Reset";
  read_memory_health(fields, gpu);
  read_heat_and_power(fields, gpu);
  read_links(fields, gpu);
  read_fabric(fields, gpu);
  return gpu;
}

void add_readings(const Gpu& gpu, Readings& readings) {
  const auto add = [&](std::string_view metric, const auto& value) {
    readings.add(metric, or_missing(value), gpu.part());
  };
  add("name", gpu.model);
  add("vbios", gpu.vbios);
  add("memory", gpu.memory);
  add("temperature", gpu.temperature);
  add("power", gpu.power);
  add("power_limit", gpu.power_limit);
  add("pcie_generation", gpu.pcie_generation);
  add("pcie_width", gpu.pcie_width);
  add("ecc_uncorrected", gpu.ecc_uncorrected);
  add("mig", gpu.mig);
  add("fabric_state", gpu.fabric_state);
  add("throttle_reasons", gpu.throttle_reasons());
}

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  const auto report = read_smi(output);
  if (!report) return report.error();
  Readings readings;
  readings.count("gpus", report->gpus.size());
  readings.add("attached_gpus", or_missing(report->attached));
  readings.add("driver", or_missing(report->driver));
  readings.add("cuda", or_missing(report->cuda));
  readings.add("model", or_missing(report->models()));
  readings.add("throttled_gpus", or_missing(report->throttled()));
  for (const auto& gpu : report->gpus) {
    if (!gpu.fault.empty()) return Error{fmt::format("nvidia-smi cannot read {}: {}", gpu.label(), gpu.fault)};
    add_readings(gpu, readings);
  }
  return readings.take();
}

}  // namespace

std::string short_bus_id(std::string_view bus_id) {
  if (bus_id.find(':') == 8 && bus_id.starts_with("0000")) bus_id.remove_prefix(4);
  return to_lower(bus_id);
}

std::string Gpu::label() const { return fmt::format("GPU {} ({})", index, bus); }

std::string Gpu::throttle_reasons() const {
  if (!throttles) return "";
  return throttles->empty() ? "none" : join(*throttles, ", ");
}

std::string SmiReport::models() const {
  std::set<std::string> models;
  for (const auto& gpu : gpus)
    if (!gpu.model.empty()) models.insert(gpu.model);
  return join({models.begin(), models.end()}, ", ");
}

std::optional<double> SmiReport::throttled() const {
  double count = 0;
  for (const auto& gpu : gpus) {
    if (!gpu.throttles) return std::nullopt;
    if (!gpu.throttles->empty()) ++count;
  }
  return count;
}

Result<SmiReport> read_smi(std::string_view output) {
  // A GPU that has fallen off the bus ends the listing with this line.
  if (const auto lost = output.find("Unable to determine the device handle"); lost != std::string_view::npos)
    return Error{"nvidia-smi has lost a GPU: " + first_line(output.substr(lost))};
  const auto document = read_smi_fields(output);
  if (!document) return document.error();
  if (document->gpus.empty()) return Error{"nvidia-smi lists no GPU"};
  SmiReport report{.driver = version_at(document->head, {"driver_version", "kmd_version"}),
                   .cuda = version_at(document->head, {"cuda_version", "cuda_umd_version"}),
                   .attached = number_at(document->head, {"attached_gpus"})};
  for (const auto& fields : document->gpus) report.gpus.push_back(gpu_of(fields, report.gpus.size()));
  return report;
}

}  // namespace gpu

Format gpu_smi_format() {
  return {.name = "nvidia-smi",
          .summary = "`nvidia-smi -q -x`, or the text of `nvidia-smi -q`",
          .metrics = {{"gpus", "", Better::higher, "GPUs described"},
                      {"attached_gpus", "", Better::higher, "GPUs that the driver counts"},
                      {"driver", "", Better::unknown, "Driver version"},
                      {"cuda", "", Better::unknown, "Newest CUDA version that the driver supports"},
                      {"model", "", Better::unknown, "Product name; several when the GPUs differ"},
                      {"throttled_gpus", "", Better::lower, "GPUs slowed by heat or by the power brake"},
                      {"name", "", Better::unknown, "Each GPU's product name"},
                      {"vbios", "", Better::unknown, "Each GPU's VBIOS version"},
                      {"memory", "MiB", Better::higher, "Each GPU's memory"},
                      {"temperature", "C", Better::lower, "Each GPU's core temperature"},
                      {"power", "W", Better::unknown, "Each GPU's power draw"},
                      {"power_limit", "W", Better::higher, "Each GPU's power limit"},
                      {"pcie_generation", "", Better::higher, "Each GPU's PCIe generation now; it drops when idle"},
                      {"pcie_width", "", Better::higher, "Each GPU's PCIe lanes"},
                      {"ecc_uncorrected", "", Better::lower, "Each GPU's uncorrected errors since the driver loaded"},
                      {"mig", "", Better::unknown, "Each GPU's MIG mode"},
                      {"fabric_state", "", Better::unknown, "Each GPU's registration with the fabric manager"},
                      {"throttle_reasons", "", Better::unknown, "Each GPU's harmful clock reasons, or none"}},
          .read = gpu::read};
}

}  // namespace migrate::steps
