#include "steps/workload/training_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/workload/progress_bars.hpp"
#include "steps/workload/step_lines.hpp"

namespace migrate::steps::training {
namespace {

struct KnownForm {
  LogForm form;
  std::string_view name;
  void (*read)(const Lines& lines, const LogReader& reader, LogBuilder& builder);
};

// The first form with steps is the log's: NeMo draws Lightning's bar, and Megatron-DeepSpeed adds DeepSpeed's lines.
constexpr std::array kForms{
    KnownForm{LogForm::megatron, "megatron", read_megatron},
    KnownForm{LogForm::nemo, "nemo", read_nemo},
    KnownForm{LogForm::torchtitan, "torchtitan", read_torchtitan},
    KnownForm{LogForm::lightning, "lightning", read_lightning},
    KnownForm{LogForm::deepspeed, "deepspeed", read_deepspeed},
    KnownForm{LogForm::huggingface, "huggingface", read_huggingface},
};

TrainingLog read_steps(const Lines& lines, const LogReader& reader) {
  if (reader.custom) {
    LogBuilder builder;
    read_custom(lines, *reader.custom, builder);
    return builder.finish();
  }
  for (const KnownForm& known : kForms) {
    if (reader.form != LogForm::any && reader.form != known.form) continue;
    LogBuilder builder;
    known.read(lines, reader, builder);
    TrainingLog log = builder.finish();
    log.form = known.form;
    if (log.shows_training() || log.divergence) return log;
  }
  return {};
}

}  // namespace

std::vector<std::string> log_form_names() {
  std::vector<std::string> names{"any"};
  for (const KnownForm& known : kForms) names.emplace_back(known.name);
  return names;
}

Result<LogForm> log_form_named(std::string_view name) {
  if (name.empty() || name == "any") return LogForm::any;
  const auto* const known = std::ranges::find(kForms, name, &KnownForm::name);
  if (known != kForms.end()) return known->form;
  return Error{fmt::format("'{}' is not a log's form; use one of {}", printable(name), join(log_form_names(), ", "))};
}

Result<CustomReader> custom_reader(std::string_view pattern, std::string_view unit) {
  auto compiled = Pattern::compile(pattern);
  if (!compiled) return compiled.error();
  if (compiled->group_count() != 2) return Error{"'pattern' needs two groups: the step's number, then its duration"};
  if (!unit.empty() && unit != "s" && unit != "ms") return Error{"'unit' must be s or ms"};
  return CustomReader{*compiled, unit == "ms" ? 0.001 : 1};
}

TrainingLog read_training_log(std::string_view text, const LogReader& reader) {
  Lines lines = lines_of(text);
  TrainingLog log = read_steps(lines, reader);
  if (log.divergence && !log.overflowing) return log;
  if (log.form == LogForm::huggingface) std::erase_if(lines, is_huggingface_loss_line);  // they have been judged
  if (auto reported = reported_divergence(lines)) {
    log.divergence = std::move(reported);
    log.overflowing = false;
  }
  return log;
}

std::optional<std::string> began_too_early(const TrainingLog& log, std::int64_t saved_step) {
  const bool may_count_too_few = log.epochs && log.epochs->first != 0;
  if (log.steps.empty() || may_count_too_few || log.steps.front().number >= saved_step) return std::nullopt;
  return fmt::format("that is at step {}, and the job began at step {}", saved_step, log.steps.front().number);
}

Result<Timing> time_steps(const TrainingLog& log, std::size_t warmup) {
  if (log.divergence) return Error{*log.divergence};
  if (log.steps.empty() && !log.losses.empty())
    return Error{"the log has losses but no training steps: HuggingFace numbers those only in its progress bar"};
  if (log.steps.empty()) return Error{"the log has no training steps in a known trainer's form, or the pattern's"};
  Timing timing;
  std::vector<double> durations;
  std::vector<double> rates;
  for (std::size_t i = warmup; i < log.steps.size(); ++i) {
    const Step& step = log.steps[i];
    if (step.throughput) {
      rates.push_back(*step.throughput);
      timing.throughput_unit = step.throughput_unit;
    }
    if (!step.seconds) continue;
    timing.judged.push_back(step);
    durations.push_back(*step.seconds);
  }
  if (durations.empty())
    return Error{
        fmt::format("none of the log's {} has a duration after the warm-up", count_of(log.steps.size(), "step"))};
  timing.step_time = median(durations);
  timing.throughput = rates.empty() ? 1 / timing.step_time : median(rates);
  if (rates.empty()) timing.throughput_unit = "steps/s";
  return timing;
}

}  // namespace migrate::steps::training
