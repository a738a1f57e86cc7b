#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.hpp"

// Reads what trainers print for each step.
namespace migrate::steps::training {

enum class LogForm { any, megatron, nemo, torchtitan, huggingface, lightning, deepspeed };

std::vector<std::string> log_form_names();
Result<LogForm> log_form_named(std::string_view name);

// For a log of another form. The groups are the step's number and its duration.
struct CustomReader {
  Pattern pattern;
  double seconds_per_unit = 1;
};

Result<CustomReader> custom_reader(std::string_view pattern, std::string_view unit);

// Where a job was at its checkpoint.
struct SavedStep {
  std::int64_t step = 0;
  double epoch = 0;  // with its fraction; 0 unless the checkpoint is HuggingFace's

  bool operator==(const SavedStep&) const = default;
};

struct LogReader {
  LogForm form = LogForm::any;
  std::optional<CustomReader> custom;  // used in place of the form
  // HuggingFace's bar has no title, so any program could have drawn it. Set this when the log is known to be of a
  // training run. Otherwise the bar counts only beside a loss, or while it is unfinished and `form` is huggingface.
  bool trusts_untitled_bar = false;
  std::int64_t batches_per_epoch = 0;  // for Lightning, where it is known
  std::int64_t saved_batches = 0;      // for Lightning: those done at the checkpoint that it resumed from
  SavedStep saved;                     // for HuggingFace without its bar, whose lines then give only an epoch
};

struct Step {
  std::int64_t number = 0;
  std::optional<double> seconds;
  std::optional<double> throughput;
  std::string_view throughput_unit;
  std::size_t offset = 0;  // of its line in the log
};

struct Loss {
  std::optional<std::int64_t> step;  // HuggingFace's losses have none unless its bar is drawn beside them
  double value = 0;
};

// Lightning's bar shows no step, only an epoch and a batch within it. Step::number then counts batches, which are more
// than the steps when gradients are accumulated.
struct Epochs {
  std::optional<std::int64_t> first;  // none when it cannot be told; the numbers then count from that epoch's start
  std::int64_t batches = 0;           // in each; the bar may show too few, and then later epochs' numbers are too low
};

struct TrainingLog {
  LogForm form = LogForm::any;  // `any` when it was read by a pattern, or has no steps
  std::vector<Step> steps;      // each once, however many ranks print it, in the order of the log
  std::vector<Loss> losses;     // the sound ones, in the order of the log
  std::optional<Epochs> epochs;
  bool has_estimated_steps = false;       // from fractions of an epoch; they have no durations
  std::optional<std::string> divergence;  // its first sign: "the loss at step 7 is not a number"
  bool overflowing = false;  // its only sign is the last lines' gradient norm, which a later line may clear
  bool recovered = false;    // a sound loss followed its last sign

  bool shows_training() const { return !steps.empty() || !losses.empty(); }
};

TrainingLog read_training_log(std::string_view text, const LogReader& reader);

// "that is at step 20, and the job began at step 1", when the log's first step is surely before the checkpoint's.
std::optional<std::string> began_too_early(const TrainingLog& log, std::int64_t saved_step);

struct Timing {
  std::vector<Step> judged;
  double step_time = 0;   // the median
  double throughput = 0;  // the median of the log's own figure, else steps per second
  std::string_view throughput_unit;
};

// Leaves out the first `warmup` logged steps. An error when the run diverged.
Result<Timing> time_steps(const TrainingLog& log, std::size_t warmup);

}  // namespace migrate::steps::training
