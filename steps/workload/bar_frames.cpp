#include "steps/workload/bar_frames.hpp"

#include <algorithm>
#include <cmath>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/rank_labels.hpp"

namespace migrate::steps::training {
namespace {

using Frames = std::vector<Frame>;
using Times = std::vector<std::optional<double>>;

double clock_seconds(std::string_view clock) {
  double seconds = 0;
  for (const auto part : split(clock, ':')) seconds = seconds * 60 + parse_number(part).value_or(0);
  return seconds;
}

std::optional<double> seconds_by_rate(std::string_view rate, std::string_view unit) {
  const auto number = parse_number(rate);
  if (!number || *number <= 0) return std::nullopt;
  return unit == "s/it" ? *number : 1 / *number;
}

// While a rate covers all of the bar, it gives the time since the bar began more finely than the bar's clock.
std::optional<double> fine_clock(const Frame& frame) {
  const double seconds = frame.seconds.value_or(0) * static_cast<double>(frame.count);
  const bool agrees = frame.seconds && std::abs(seconds - frame.clock - 0.5) <= 0.6 + frame.clock / 100;
  return agrees ? std::optional(seconds) : std::nullopt;
}

// The frame in which the bar jumped from zero to a checkpoint's step, if its rate counts that jump.
std::optional<std::size_t> jump_in(const Frames& frames) {
  const auto first = std::ranges::find_if(frames, [](const Frame& frame) { return frame.count > 0; });
  if (first == frames.begin() || first == frames.end() || !fine_clock(*first)) return std::nullopt;
  const auto second = std::find_if(first, frames.end(), [&](const Frame& frame) { return frame.count > first->count; });
  const std::int64_t usual_advance = second == frames.end() ? 1 : second->count - first->count;
  if (first->count <= 2 * usual_advance) return std::nullopt;
  return static_cast<std::size_t>(first - frames.begin());
}

// tqdm's rate is a moving average of the advances over one of the times between them. This follows both averages from
// the jump on, and takes the jump's share out of each.
void correct_moving_average(const Frames& frames, std::size_t jump, Times& times) {
  constexpr double kNewShare = 0.3;
  constexpr double kNegligible = 0.002;
  double jump_advance = kNewShare * static_cast<double>(frames[jump].count);
  double jump_time = jump_advance * *frames[jump].seconds;
  double advance = 0;  // without the jump
  const Frame* updated = &frames[jump];
  for (std::size_t at = jump; at < frames.size() && jump_advance > kNegligible * advance; ++at) {
    const Frame& frame = frames[at];
    // After a line of text the bar is drawn again, with its new count and its old rate.
    if (!frame.seconds || frame.seconds == updated->seconds || frame.count == updated->count) {
      times[at] = at == jump ? std::nullopt : times[at - 1];
      continue;
    }
    jump_advance *= 1 - kNewShare;
    jump_time *= 1 - kNewShare;
    advance = kNewShare * static_cast<double>(frame.count - updated->count) + (1 - kNewShare) * advance;
    const double time = (advance + jump_advance) * *frame.seconds - jump_time;
    if (time > frame.clock + 1) return;  // the bar averages in some other way
    times[at] = time / advance;
    updated = &frame;
  }
}

void correct_overall_rate(const Frames& frames, std::size_t jump, Times& times) {
  const double start = *fine_clock(frames[jump]);
  for (std::size_t at = jump; at < frames.size(); ++at) {
    const auto advance = static_cast<double>(frames[at].count - frames[jump].count);
    if (const auto now = fine_clock(frames[at]))
      times[at] = advance > 0 ? std::optional((*now - start) / advance) : std::nullopt;
  }
}

// Over the shortest span that ends at frames[at] and is long enough for a clock of whole seconds to be good to 1%.
std::optional<double> seconds_by_clock(const Frames& frames, std::size_t at) {
  constexpr double kSpan = 100;
  const Frame& now = frames[at];
  const auto after = std::partition_point(frames.begin(), frames.begin() + static_cast<std::ptrdiff_t>(at),
                                          [&](const Frame& frame) { return frame.clock <= now.clock - kSpan; });
  if (after == frames.begin()) return std::nullopt;
  const Frame& then = *std::prev(after);
  if (then.count == 0 || then.count >= now.count) return std::nullopt;
  return (now.clock - then.clock) / static_cast<double>(now.count - then.count);
}

}  // namespace

std::optional<Frame> frame_of(const Line& line) {
  static const Pattern tqdm(
      R"((?:\d+%\|[^|]*\||\|[^|]*\||: ) *(\d{1,15})(?:/(\d{1,15}|\?)|it) \[([\d:]{1,12})(?:<[\d:?]+)?, *)"
      R"((\?|[\d.]+)(it/s|s/it)[^\]]*\](\x1b\[A)?)");
  const auto found = contains(line.text, "it") ? tqdm.search(line.text) : std::nullopt;
  if (!found) return std::nullopt;
  const auto before =
      std::string_view(line.text).substr(0, static_cast<std::size_t>((*found)[0].data() - line.text.data()));
  return Frame{.line = &line,
               .title = trim(without_rank_labels(before)),
               .count = static_cast<std::int64_t>(parse_number((*found)[1]).value_or(0)),
               .total = parse_integer((*found)[2]),
               .clock = clock_seconds((*found)[3]),
               .seconds = seconds_by_rate((*found)[4], (*found)[5]),
               .nested = !(*found)[6].empty()};
}

std::vector<std::optional<double>> step_times(const std::vector<Frame>& frames, Rate rate) {
  Times times;
  for (const Frame& frame : frames) times.push_back(frame.seconds);
  const auto jump = jump_in(frames);
  if (rate == Rate::moving_average) {
    if (jump) correct_moving_average(frames, *jump, times);
    return times;
  }
  if (jump) correct_overall_rate(frames, *jump, times);
  // An overall rate never forgets a jump, which may be long before the part of the log that was read.
  for (std::size_t at = 0; at < frames.size(); ++at)
    if (const auto seconds = seconds_by_clock(frames, at)) times[at] = seconds;
  return times;
}

}  // namespace migrate::steps::training
