#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "steps/workload/log_lines.hpp"

// Reads one drawing of a progress bar, and finds the step time behind a bar's figures.
namespace migrate::steps::training {

// "Epoch 2:  40%|####      | 40/100 [00:20<00:30,  2.00it/s, loss=0.512]"
struct Frame {
  const Line* line = nullptr;
  std::string_view title;  // all that precedes the bar, but a launcher's labels
  std::int64_t count = 0;
  std::optional<std::int64_t> total;
  double clock = 0;               // whole seconds since the bar began
  std::optional<double> seconds;  // for one item, by the bar's own rate
  bool nested = false;            // drawn below another bar, as an evaluation's is
};

std::optional<Frame> frame_of(const Line& line);

enum class Rate {
  moving_average,  // tqdm's default
  overall,         // the count over the time since the bar began; Lightning's
};

// The step time at each frame of one bar, where it can be told. A resumed bar jumps from zero to the checkpoint's
// step, and tqdm takes the jump for speed, so its rate cannot simply be believed.
std::vector<std::optional<double>> step_times(const std::vector<Frame>& frames, Rate rate);

}  // namespace migrate::steps::training
