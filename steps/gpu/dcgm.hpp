#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

enum class DiagStatus { passed, warned, failed, skipped };

// One test's outcome on some GPUs.
struct DiagResult {
  std::string category;
  std::string test;
  DiagStatus status = DiagStatus::failed;
  std::vector<std::string> gpus;  // empty when it concerns the host, or something other than a GPU
  std::string warnings;           // DCGM's own reasons for anything but a pass
  bool called_pass = false;       // DCGM says Pass beside an error, so it counts as failed

  std::string describe(std::string_view outcome) const;  // "DCGM's test 'pcie' OUTCOME on GPU 0, 1: WARNINGS"
};

struct Diagnosis {
  std::string version;
  std::vector<DiagResult> results;

  std::size_t count(DiagStatus status) const;
};

// Reads `dcgmi diag -j` of versions 2 to 4; an error when the run broke off or ran no test.
Result<Diagnosis> read_diagnosis(std::string_view output);

}  // namespace migrate::steps::gpu
