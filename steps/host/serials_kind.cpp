#include <fmt/core.h>

#include <array>
#include <pugixml.hpp>

#include "base/text.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/sections.hpp"
#include "steps/gpu/smi.hpp"
#include "steps/host/serials.sh.hpp"

namespace migrate::steps {
namespace {

constexpr const char* kKey = "serials";
constexpr const char* kRemedy = "Read it from the BMC, or from the label.";

struct Field {
  const char* metric;
  const char* source;
};

constexpr std::array<Field, 3> kMachineFields{
    {{"vendor", "sys_vendor"}, {"product", "product_name"}, {"serial", "product_serial"}}};
// Where two drivers differ, the newer comes first.
constexpr std::array<Field, 8> kGpuFields{{{"gpu_model", "product_name"},
                                           {"gpu_serial", "serial"},
                                           {"gpu_part", "board_part_number"},
                                           {"gpu_uuid", "uuid"},
                                           {"gpu_module", "platformInfo/module_id"},
                                           {"gpu_module", "gpu_module_id"},
                                           {"gpu_slot", "platformInfo/slot_number"},
                                           {"gpu_vbios", "vbios_version"}}};

void read_machine(const Sections& sections, HostReport& report) {
  for (const Field& field : kMachineFields) {
    const auto text = sections.output(field.source, "cat");
    if (text && !trim(*text).empty()) {
      report.measure(field.metric, excerpt_of(*text));
    } else {
      report.error(
          fmt::format("the machine's {} cannot be read: {}", field.metric, text ? "it is empty" : text.error().message),
          kRemedy);
    }
  }
}

// What there is of a report that broke off is kept: that is when the serials are wanted.
void read_gpus(const Sections& sections, HostReport& report) {
  const CommandResult* result = sections.find("gpus");
  pugi::xml_document document;
  const bool whole = result != nullptr && document.load_string(result->out.c_str());
  std::size_t count = 0;
  for (const pugi::xml_node gpu : document.child("nvidia_smi_log").children("gpu")) {
    const std::string part = gpu::Gpu{.index = count++}.part();
    report.measure("gpu_bus", excerpt_of(gpu::short_bus_id(gpu.attribute("id").value())), part);
    Names known;
    for (const Field& field : kGpuFields) {
      const std::string text = excerpt_of(gpu.first_element_by_path(field.source).child_value());
      if (text.empty() || text == "N/A" || has(known, field.metric)) continue;
      known.emplace_back(field.metric);
      report.measure(field.metric, text, part);
    }
    if (!has(known, "gpu_serial")) report.error(fmt::format("GPU {} gives no serial", count - 1), kRemedy);
  }
  const auto output = sections.output("gpus", "nvidia-smi");
  if (output && whole && count > 0) return;
  report.error("the GPUs' serials cannot all be read: " +
                   (output ? "nvidia-smi's report is cut off, or has no GPU" : output.error().message),
               kRemedy);
}

Next next(const Context& context) {
  const std::string& host = context.hosts.front()->name;
  const CommandResult* result = context.results.find(host, kKey);
  if (result == nullptr)
    return Round{{{.key = kKey,
                   .host = host,
                   .script = sectioned(embedded::steps_host_serials_sh),
                   .timeout = std::chrono::minutes(5)}}};
  const auto sections = Sections::read(*result, "the search for serials");
  if (!sections) return failure(host, sections.error().message, kRemedy);
  Done done;
  HostReport report(done, host);
  read_machine(*sections, report);
  read_gpus(*sections, report);
  return done;
}

}  // namespace

Kind host_serials_kind() {
  return {.name = "host.serials",
          .summary = "Records the serials of a machine and its GPUs, as a vendor asks for them. It needs root",
          .scope = Scope::each_host,
          .metrics = {{.name = "vendor", .help = "The machine's maker"},
                      {.name = "product", .help = "Its model"},
                      {.name = "serial", .help = "Its serial"},
                      {.name = "gpu_bus", .help = "Each GPU's PCI address"},
                      {.name = "gpu_model", .help = "Its model"},
                      {.name = "gpu_serial", .help = "The serial printed on its board"},
                      {.name = "gpu_part", .help = "Its board's part number"},
                      {.name = "gpu_uuid", .help = "Its UUID"},
                      {.name = "gpu_module", .help = "Its place on the baseboard, which is not its index"},
                      {.name = "gpu_slot", .help = "Its tray's slot in an NVL72 rack"},
                      {.name = "gpu_vbios", .help = "Its VBIOS version"}},
          .tested_against = "real captured output of `nvidia-smi -q -x`; the kernel's DMI files only as documented",
          .next = next,
          .programs = [](const Params&) { return Names{"nvidia-smi"}; }};
}

}  // namespace migrate::steps
