#include "steps/workload/progress_bars.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "steps/workload/bar_frames.hpp"

namespace migrate::steps::training {
namespace {

using Frames = std::vector<Frame>;

std::optional<std::int64_t> epoch_of(const Frame& frame) {
  static const Pattern epoch(R"(\bEpoch (\d{1,9})(?:/-?\d+)?:? *\z)");
  const auto found = frame.title.empty() ? std::nullopt : epoch.search(frame.title);
  return found ? parse_integer((*found)[1]) : std::nullopt;
}

// A new epoch or run begins where the count falls back or the epoch changes.
std::vector<Frames> bars_of(const Frames& frames) {
  std::vector<Frames> bars;
  for (const Frame& frame : frames) {
    if (bars.empty() || frame.count < bars.back().back().count || epoch_of(frame) != epoch_of(bars.back().back()))
      bars.emplace_back();
    bars.back().push_back(frame);
  }
  return bars;
}

// HuggingFace prints "{'loss': '2.31', 'grad_norm': '0.7', 'learning_rate': '1e-05', 'epoch': '0.2'}".
struct LossLine {
  const Line* line = nullptr;
  std::optional<Frame> bar;  // drawn beside it
};

struct TrainerOutput {
  Frames frames;  // of bars that have no title and are not nested
  std::vector<LossLine> losses;
};

// The bar can lag by some seconds, and then catches up when it is drawn again below a line of text.
bool is_redrawn(const Frame& before, const Frame& after) {
  constexpr double kLongestLag = 20;
  return after.total == before.total && after.seconds == before.seconds && after.count >= before.count &&
         after.clock - before.clock <= kLongestLag;
}

TrainerOutput trainer_output(const Lines& lines) {
  TrainerOutput output;
  bool bar_is_fresh = false;
  for (const Line& line : lines) {
    if (const auto frame = frame_of(line); frame && frame->title.empty() && !frame->nested) {
      auto* const last = bar_is_fresh || output.losses.empty() ? nullptr : &output.losses.back();
      if (last != nullptr && last->bar && is_redrawn(*last->bar, *frame)) last->bar = frame;
      output.frames.push_back(*frame);
      bar_is_fresh = true;
    }
    if (!is_huggingface_loss_line(line)) continue;
    // Buffered output brings many losses at once, long after their steps.
    if (!bar_is_fresh && !output.losses.empty()) output.losses.back().bar.reset();
    output.losses.push_back({&line, bar_is_fresh ? std::optional(output.frames.back()) : std::nullopt});
    bar_is_fresh = false;
  }
  return output;
}

// The training bar is known by its total, since an evaluation before or after training draws one just like it.
std::optional<std::int64_t> training_total(const TrainerOutput& output, const LogReader& reader) {
  if (output.frames.empty()) return std::nullopt;
  for (auto loss = output.losses.rbegin(); loss != output.losses.rend(); ++loss)
    if (loss->bar) return loss->bar->total;
  const Frame& last = output.frames.back();
  const bool unfinished = last.count != last.total;
  const bool trusted = !output.losses.empty() || reader.trusts_untitled_bar;
  if (unfinished && (trusted || reader.form == LogForm::huggingface)) return last.total;
  return trusted ? std::ranges::max(output.frames, {}, &Frame::clock).total : std::nullopt;
}

// How far a logged epoch can be from the true one. Transformers 5 quotes it with four digits, and older ones round it
// to two decimals or not at all.
double rounding_of(double epoch, const Line& line) {
  constexpr double kTwoDecimals = 0.005;
  if (contains(line.text, "'epoch': '")) return epoch > 0 ? std::pow(10, std::floor(std::log10(epoch)) - 3) / 2 : 0;
  return std::abs(epoch * 100 - std::round(epoch * 100)) < 1e-9 ? kTwoDecimals : 0;
}

// With `disable_tqdm` a line names only its epoch. The checkpoint has both, and so gives the steps in an epoch.
std::optional<std::int64_t> step_by_epoch(const Line& line, const SavedStep& saved) {
  constexpr double kHighest = 1e15;
  const auto epoch = value_of(fields_of(line), "epoch");
  if (!epoch || !(*epoch >= 0)) return std::nullopt;
  const double rounding = rounding_of(*epoch, line);
  if (saved.epoch <= 2 * rounding) return std::nullopt;  // a fresh start would look the same
  const double estimate = *epoch / saved.epoch * static_cast<double>(saved.step);
  if (!(estimate < kHighest)) return std::nullopt;
  const std::int64_t step = std::llround(estimate);
  return *epoch + rounding >= saved.epoch ? std::max(step, saved.step + 1) : step;
}

// When Lightning resumes within an epoch, as after a signal, its bar has neither the epoch nor a total until the next.
bool is_resumed_epoch(const Frame& frame) { return !frame.total && frame.title.starts_with("Training"); }

std::optional<std::int64_t> epoch_at(const std::vector<Frames>& bars, std::size_t index, const LogReader& reader) {
  if (const auto named = epoch_of(bars[index].front())) return named;
  const auto next = index + 1 < bars.size() ? epoch_of(bars[index + 1].front()) : std::nullopt;
  if (next > 0) return *next - 1;
  // In a log that was appended to, the run before was stopped in the same epoch.
  if (const auto before = index > 0 ? epoch_of(bars[index - 1].front()) : std::nullopt) return before;
  if (reader.batches_per_epoch > 0 && reader.saved_batches > 0) return reader.saved_batches / reader.batches_per_epoch;
  return std::nullopt;
}

}  // namespace

bool is_huggingface_loss_line(const Line& line) {
  static const Pattern dictionary(R"(\{.*(?:['"]loss['"]: ['"]?-?(?:\d|nan|inf)|'grad_norm': .*'epoch': ).*\})");
  return contains(line.text, "{") && dictionary.found_in(line.text);
}

void read_huggingface(const Lines& lines, const LogReader& reader, LogBuilder& builder) {
  TrainerOutput output = trainer_output(lines);
  const auto total = training_total(output, reader);
  std::erase_if(output.frames, [&](const Frame& frame) { return !total || frame.total != total; });
  for (const Frames& bar : bars_of(output.frames)) {
    const auto times = step_times(bar, Rate::moving_average);
    for (std::size_t i = 0; i < bar.size(); ++i)
      if (bar[i].count > 0)
        builder.add_step({.number = bar[i].count, .seconds = times[i], .offset = bar[i].line->offset});
  }
  for (const auto& [line, bar] : output.losses) {
    const auto step = bar && bar->count > 0 ? std::optional(bar->count) : std::nullopt;
    if (const auto estimate = output.frames.empty() ? step_by_epoch(*line, reader.saved) : std::nullopt) {
      builder.add_step({.number = *estimate, .offset = line->offset});
      builder.note_estimated_steps();
    }
    // The Trainer logs a NaN loss as 0. In reinforcement learning, though, 0 is an ordinary loss.
    builder.add_fields_that_may_overflow(step, fields_of(*line),
                                         contains(line->text, "reward") ? LossRule::optional : LossRule::required);
  }
}

void read_lightning(const Lines& lines, const LogReader& reader, LogBuilder& builder) {
  constexpr std::int64_t kMostBatches = 1'000'000'000;
  Frames frames;
  for (const Line& line : lines) {
    const auto frame =
        contains(line.text, "Epoch ") || contains(line.text, "Training: ") ? frame_of(line) : std::nullopt;
    if (!frame || std::max(frame->count, frame->total.value_or(0)) > kMostBatches) continue;
    if (epoch_of(*frame) || is_resumed_epoch(*frame)) frames.push_back(*frame);
  }
  std::vector<Frames> bars = bars_of(frames);
  std::erase_if(bars, [](const Frames& bar) { return !epoch_of(bar.back()) && bar.back().count == 0; });
  if (bars.empty()) return;
  // The longest, since Lightning shortens an epoch's total to what max_steps leaves.
  std::int64_t length = std::min(reader.batches_per_epoch, kMostBatches);
  for (const Frame& frame : frames)
    if (epoch_of(frame)) length = std::max({length, frame.count, frame.total.value_or(0)});
  builder.set_epochs({.first = epoch_at(bars, 0, reader), .batches = length});
  for (std::size_t index = 0; index < bars.size(); ++index) {
    const Frames& bar = bars[index];
    const auto times = step_times(bar, Rate::overall);
    const std::int64_t before = epoch_at(bars, index, reader).value_or(0) * length;
    for (std::size_t i = 0; i < bar.size(); ++i) {
      if (bar[i].count == 0) continue;
      builder.add_step({.number = before + bar[i].count, .seconds = times[i], .offset = bar[i].line->offset});
      builder.add_fields(before + bar[i].count, fields_of(*bar[i].line), LossRule::optional);
    }
  }
}

}  // namespace migrate::steps::training
