#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

// What the driver does not report is empty.
struct Gpu {
  std::size_t index = 0;  // as `nvidia-smi -i` takes it
  std::string bus;        // "0000:53:00.0"
  std::string model;
  std::string vbios;
  std::string mig;
  std::string ecc_mode;
  std::string pending_ecc_mode;
  std::string fabric_state;
  std::string fabric_status;
  std::string fabric_cluster;  // the UUID of its NVLink domain; all zeros where that ends at the host
  std::string fabric_clique;
  std::string fabric_partitioned;          // True or False
  std::vector<std::string> fabric_faults;  // the fields of its health that are bad: "bandwidth 'Degraded'"
  std::string performance_state;           // P0 is the fastest
  std::string recovery_action;
  std::string fault;                  // "GPU is lost" and the like, in place of any reading
  std::optional<double> memory;       // MiB
  std::optional<double> temperature;  // C
  std::optional<double> memory_temperature;
  std::optional<double> thermal_margin;  // C below the GPU's own highest operating temperature
  std::optional<double> power;           // W
  std::optional<double> power_limit;
  std::optional<double> default_power_limit;
  std::optional<double> pcie_generation;  // drops to 1 in the idle state P8
  std::optional<double> max_pcie_generation;
  std::optional<double> pcie_width;
  std::optional<double> max_pcie_width;
  std::optional<double> ecc_corrected;  // since the driver was loaded
  std::optional<double> ecc_uncorrected;
  std::optional<double> remapped_rows;  // for uncorrectable errors
  std::optional<bool> repair_pending;   // a row, page, channel or TPC waits for a reset
  std::optional<bool> repair_failed;    // remapping failed, or the memory is past repair
  // The harmful reasons for lower clocks that are active. Idling and the software power cap are normal.
  std::optional<std::vector<std::string>> throttles;

  std::string part() const { return "gpu" + std::to_string(index); }
  std::string label() const;             // "GPU 3 (0000:53:00.0)"
  std::string throttle_reasons() const;  // "none" when there are none
};

struct SmiReport {
  std::string driver;
  std::string cuda;
  std::optional<double> attached;
  std::vector<Gpu> gpus;  // never empty

  std::string models() const;  // the distinct ones
  std::optional<double> throttled() const;
};

// Reads `nvidia-smi -q -x` or `nvidia-smi -q`.
Result<SmiReport> read_smi(std::string_view output);

// "00000000:9B:00.0" -> "0000:9b:00.0", as the kernel and lspci write it.
std::string short_bus_id(std::string_view bus_id);

}  // namespace migrate::steps::gpu
