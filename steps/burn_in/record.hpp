#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/kind.hpp"

// What burn.py saw on one host. Times are seconds after its load began.
namespace migrate::steps::burn_in {

// The samples of one GPU in a stretch of time, less those in which it was idle.
struct Slice {
  double at = 0;  // its end
  double samples = 0;
  double seconds = 0;
  double temperature = 0;  // this, `clock` and `power` are means
  double max_temperature = 0;
  double clock = 0;
  double power = 0;
  double slowed_samples = 0;
  std::int64_t slowdown_reasons = 0;  // NVML's bits
};

struct EccGrowth {
  double uncorrected = 0;
  double corrected = 0;
};

struct GpuRecord {
  std::size_t index = 0;
  std::string bus;
  std::string model;
  std::vector<Slice> slices;
  std::optional<EccGrowth> ecc;  // nothing when the GPU does not count them

  std::string label() const;  // "GPU 3 (0000:53:00.0)"
  double total(double Slice::* field) const;
  // The median over the second half of its slices, by when it has warmed up. It must have a slice.
  double sustained(double Slice::* field) const;
  double slowed_percent() const;  // of its samples; likewise
  const Slice* first_slowed() const;
};

using CounterGrowth = Result<std::map<std::string, double>>;  // only the counters that grew

struct LoadRun {
  CommandResult result;  // of the tool's last run
  double seconds = 0;    // of all its runs
};

struct Record {
  std::vector<GpuRecord> gpus;  // never empty
  LoadRun load;
  std::optional<std::string> sampler_trouble;
  CounterGrowth nvlink = Error{};
  CounterGrowth fabric = Error{};
  std::map<std::string, CommandResult> kernel_logs;  // by source
  double seconds = 0;                                // until the logs had been read
};

// An error when the load was not started, or the record is incomplete.
Result<Record> read_record(std::string_view output);

Duration duration_of(double seconds);  // whole seconds; whole minutes from ten minutes

}  // namespace migrate::steps::burn_in
