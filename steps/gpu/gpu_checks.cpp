#include "steps/gpu/gpu_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "steps/gpu/survey.hpp"

namespace migrate::steps::gpu {
namespace {

constexpr const char* kResetRemedy = "Drain the host and reset the GPU (`nvidia-smi -r -i INDEX`), or reboot.";
constexpr const char* kReplaceRemedy = "Drain the host and have the GPU replaced.";
constexpr const char* kCoolingRemedy =
    "Check the inlet temperature, fans, blanking panels and coolant flow at this rack.";
constexpr const char* kSlotRemedy = "Reseat the GPU or its baseboard, and check the slot's settings in the BIOS.";

struct Fault {
  std::string what;
  std::string remedy;
  Severity severity = Severity::error;
  bool operator==(const Fault&) const = default;
};

// The checks of one GPU.
struct Examination {
  const Gpu& gpu;
  const Params& params;
  const Params& limits;
  std::vector<Fault> faults;

  void fail(std::string what, std::string remedy) { faults.push_back({std::move(what), std::move(remedy)}); }
  void warn(std::string what, std::string remedy) {
    faults.push_back({std::move(what), std::move(remedy), Severity::warning});
  }
  void unreported(std::string_view what, std::string_view check) {
    fail(fmt::format("the driver does not report {}", what),
         fmt::format("Look at `nvidia-smi -q`. If this model cannot report it, add `{}` to `skip`.", check));
  }

  void identity(const Gpu& first) {
    if (!gpu.fault.empty()) fail("nvidia-smi says: " + gpu.fault, kDriverRemedy);
    if (!gpu.recovery_action.empty()) fail("the driver asks for recovery: " + gpu.recovery_action, kResetRemedy);
    const auto& expected = limits.has("model") ? limits.text("model") : first.model;
    if (gpu.model.empty() || !contains(to_lower(gpu.model), to_lower(expected)))
      fail(fmt::format("the model is '{}', not {}", gpu.model, expected),
           "Check the delivery against the order, or correct `model`.");
    if (gpu.mig == "Enabled")
      warn("MIG is enabled, so jobs cannot use the whole GPU", "For training, turn it off: `nvidia-smi -mig 0`.");
  }

  void ecc() {
    if (gpu.ecc_mode == "Disabled" || gpu.pending_ecc_mode == "Disabled")
      return fail("ECC is off, or will be after a reboot", "Run `nvidia-smi -e 1` and reboot.");
    if (gpu.ecc_mode != "Enabled" || !gpu.ecc_uncorrected || !gpu.ecc_corrected) return unreported("ECC errors", "ecc");
    if (*gpu.ecc_uncorrected > 0)
      fail(fmt::format("uncorrected ECC errors since the driver was loaded: {}", *gpu.ecc_uncorrected),
           fmt::format("{} If they return, have it replaced.", kResetRemedy));
    if (*gpu.ecc_corrected > params.number("max_corrected_errors"))
      fail(fmt::format("{} corrected ECC errors, over the limit of {}", *gpu.ecc_corrected,
                       params.text("max_corrected_errors")),
           "Run gpu.diagnostics at level 3 on this host.");
  }

  void remapping() {
    if (!gpu.repair_pending) return unreported("remapped rows or retired pages", "remapping");
    if (gpu.repair_failed == true) fail("row remapping has failed, or the memory is past repair", kReplaceRemedy);
    if (*gpu.repair_pending) fail("a row remapping or another memory repair is pending", kResetRemedy);
    if (gpu.remapped_rows > params.number("max_remapped_rows"))
      fail(fmt::format("{} rows remapped for uncorrectable errors, over the limit of {}", *gpu.remapped_rows,
                       params.text("max_remapped_rows")),
           kReplaceRemedy);
  }

  void throttle() {
    if (!gpu.throttles) return unreported("clock throttle reasons", "throttle");
    const auto reasons = gpu.throttle_reasons();
    if (contains(reasons, "thermal")) {
      fail(fmt::format("thermal throttling ({})", reasons), kCoolingRemedy);
    } else if (!gpu.throttles->empty()) {
      fail(fmt::format("throttled by the hardware ({})", reasons),
           "Check that every power supply is live and that the BMC sets no power cap; then check the cooling.");
    }
  }

  void at_most(std::string_view what, std::optional<double> degrees, std::string_view limit) {
    if (!degrees) return unreported(what, "temperature");
    if (limits.has(limit) && *degrees > limits.number(limit))
      fail(fmt::format("{} is {} C, over the limit of {} C", what, *degrees, limits.text(limit)), kCoolingRemedy);
  }

  void temperature() {
    at_most("the temperature", gpu.temperature, "max_temperature");
    if (limits.has("max_memory_temperature"))
      at_most("the memory's temperature", gpu.memory_temperature, "max_memory_temperature");
    if (gpu.thermal_margin && *gpu.thermal_margin <= 0)
      fail("it is at or over its highest operating temperature", kCoolingRemedy);
    if (gpu.temperature && !gpu.thermal_margin && !limits.has("max_temperature"))
      fail("the driver reports no temperature limit", "Give `max_temperature`.");
  }

  void power() {
    if (!gpu.power_limit) return unreported("the power limit", "power");
    const auto raise = "Raise it with `nvidia-smi -pl WATTS`. If the cap is meant, set `min_power_limit` to it.";
    if (*gpu.power_limit < limits.number("min_power_limit"))
      fail(fmt::format("the power limit is {} W, below {} W", *gpu.power_limit, limits.text("min_power_limit")), raise);
    if (!limits.has("min_power_limit") && gpu.power_limit < gpu.default_power_limit)
      warn(
          fmt::format("the power limit is {} W, below the default of {} W", *gpu.power_limit, *gpu.default_power_limit),
          raise);
  }

  void pcie() {
    const auto lanes = limits.has("pcie_width") ? limits.number("pcie_width") : gpu.max_pcie_width;
    if (!gpu.pcie_width || !lanes) return unreported("the PCIe width", "pcie");
    if (*gpu.pcie_width < *lanes)
      fail(fmt::format("the PCIe link is x{}, not x{}", *gpu.pcie_width, *lanes), kSlotRemedy);
    const bool designed = limits.has("pcie_generation");
    if (designed && !gpu.max_pcie_generation) return unreported("the PCIe generation", "pcie");
    const auto generation = designed ? limits.number("pcie_generation") : gpu.max_pcie_generation;
    // Only a GPU that saves power lowers its link.
    const bool awake = gpu.performance_state == "P0" || gpu.performance_state == "P1" || gpu.performance_state == "P2";
    if (gpu.max_pcie_generation < generation) {
      fail(fmt::format("the PCIe link can reach generation {}, not {}", *gpu.max_pcie_generation, *generation),
           fmt::format("{} If the slot is of that generation by design, correct `pcie_generation`.", kSlotRemedy));
    } else if (awake && gpu.pcie_generation && gpu.pcie_generation < generation) {
      fail(fmt::format("the PCIe link runs at generation {}, not {}, although the GPU is in state {}",
                       *gpu.pcie_generation, *generation, gpu.performance_state),
           kSlotRemedy);
    }
  }
};

std::vector<Fault> faults_of(const Gpu& gpu, const Gpu& first, const Params& params, const Params& limits) {
  static constexpr std::array<std::pair<const char*, void (Examination::*)()>, 6> kChecks{{
      {"ecc", &Examination::ecc},
      {"remapping", &Examination::remapping},
      {"throttle", &Examination::throttle},
      {"temperature", &Examination::temperature},
      {"power", &Examination::power},
      {"pcie", &Examination::pcie},
  }};
  Examination examination{gpu, params, limits};
  examination.identity(first);
  for (const auto& [name, check] : kChecks)
    if (gpu.fault.empty() && wanted(params, name)) (examination.*check)();
  return std::move(examination.faults);
}

std::string label_of(const std::vector<const Gpu*>& gpus) {
  if (gpus.size() == 1) return gpus.front()->label();
  std::vector<std::string> indexes;
  indexes.reserve(gpus.size());
  for (const auto* gpu : gpus) indexes.push_back(std::to_string(gpu->index));
  return "GPUs " + join(indexes, ", ");
}

}  // namespace

void judge_gpus(const std::vector<Gpu>& gpus, const Params& params, const Params& limits, HostReport& report) {
  using Shared = std::pair<Fault, std::vector<const Gpu*>>;
  std::vector<Shared> shared;
  for (const auto& gpu : gpus) {
    for (const auto& fault : faults_of(gpu, gpus.front(), params, limits)) {
      const auto same = std::ranges::find(shared, fault, &Shared::first);
      (same != shared.end() ? *same : shared.emplace_back(Shared{fault, {}})).second.push_back(&gpu);
    }
  }
  for (const auto& [fault, affected] : shared) {
    const auto message = fmt::format("{}: {}", label_of(affected), fault.what);
    fault.severity == Severity::error ? report.error(message, fault.remedy) : report.warning(message, fault.remedy);
  }
}

}  // namespace migrate::steps::gpu
