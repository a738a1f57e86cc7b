#pragma once

#include <optional>
#include <string_view>

namespace migrate::steps::training {

// Seconds since the epoch.
struct Span {
  double from = 0;
  double to = 0;
  double patience = 0;  // samples that end more than this many seconds before `to` come from a sampler that hung
};

// Both in percent, over every GPU and sample.
struct GpuUse {
  double utilisation = 0;
  double throttled = 0;
};

// Reads nvidia-smi's rows of "INDEX, UTILISATION, REASONS". A row counts when its sample, which lasts from one
// `at TIME` line to the next, overlaps `span`; without a span, every row does. Nothing when no row counts.
std::optional<GpuUse> read_gpu_use(std::string_view samples, std::optional<Span> span);

}  // namespace migrate::steps::training
