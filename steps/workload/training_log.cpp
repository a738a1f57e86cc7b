#include "steps/workload/training_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate::steps::training {
namespace {

std::optional<double> number_after(const Pattern& pattern, std::string_view line) {
  const auto match = pattern.search(line);
  if (!match) return std::nullopt;
  std::string digits((*match)[1]);
  std::erase(digits, ',');
  return parse_number(digits);
}

// Each pattern wants the character after its last number, so that a line cut off within it is not read.
std::optional<Step> megatron_step(std::string_view line) {
  static const Pattern step(R"(iteration +(\d+)/ *\d+ \|.*elapsed time per iteration \(ms\): *([\d.]+) )");
  static const Pattern batch(R"(global batch size: *(\d+) )");
  const auto match = step.search(line);
  const auto number = match ? parse_integer((*match)[1]) : std::nullopt;
  const auto milliseconds = match ? parse_number((*match)[2]) : std::nullopt;
  if (!number || !milliseconds) return std::nullopt;
  Step read{.number = *number, .seconds = *milliseconds / 1000, .throughput_unit = "samples/s"};
  if (const auto samples = number_after(batch, line); samples && *milliseconds > 0)
    read.throughput = *samples / *read.seconds;
  return read;
}

// DLLogger's JSON, the console's "name: value |", and the progress bar's "name=value".
std::optional<Step> nemo_step(std::string_view line) {
  static const Pattern timing(R"(train_step_timing in s"?[:=] ?([\d.eE+-]+)[ ,}\]])");
  static const Pattern step(R"(global_step"?[:=] ?([\d.eE+]+))");
  const auto seconds = number_after(timing, line);
  const auto number = seconds ? number_after(step, line) : std::nullopt;
  if (!number || *number > 1e15) return std::nullopt;
  return Step{.number = static_cast<std::int64_t>(*number), .seconds = seconds};
}

// torchtitan prints no duration, so it is the time between lines.
class TitanReader {
 public:
  std::optional<Step> read(std::string_view line) {
    static const Pattern colour("\x1b\\[[0-9;]*m");
    static const Pattern step(
        R"((\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)[,.](\d{3}).* step: *(\d+) .*\b[tw]ps: *([\d,]+)\s)");
    static const Pattern tokens(R"(\b[tw]ps: *([\d,]+))");
    if (!contains(line, "ps:")) return std::nullopt;
    const std::string plain = colour.erased_from(line);
    const auto match = step.search(plain);
    if (!match) return std::nullopt;
    const auto second = parse_time(fmt::format("{}T{}Z", (*match)[1], (*match)[2]));
    const auto number = parse_integer((*match)[4]);
    if (!second || !number) return std::nullopt;
    const Time time = *second + Duration(static_cast<int>(parse_number((*match)[3]).value_or(0)));
    Step read{.number = *number, .throughput = number_after(tokens, plain), .throughput_unit = "tokens/s/GPU"};
    if (*number <= last_number_) return read;
    if (last_number_ >= 0 && time > last_time_)
      read.seconds = seconds_in(time - last_time_) / static_cast<double>(*number - last_number_);
    last_number_ = *number;
    last_time_ = time;
    return read;
  }

 private:
  std::int64_t last_number_ = -1;
  Time last_time_;
};

std::optional<Step> custom_step(std::string_view line, const CustomReader& reader) {
  const auto match = reader.pattern.search(line);
  const auto number = match ? parse_integer((*match)[1]) : std::nullopt;
  if (!number) return std::nullopt;
  const auto duration = parse_number((*match)[2]);
  return Step{.number = *number,
              .seconds = duration ? std::optional(*duration * reader.seconds_per_unit) : std::nullopt};
}

}  // namespace

Result<CustomReader> custom_reader(std::string_view pattern, std::string_view unit) {
  auto compiled = Pattern::compile(pattern);
  if (!compiled) return compiled.error();
  if (compiled->group_count() != 2) return Error{"'pattern' needs two groups: the step's number, then its duration"};
  if (!unit.empty() && unit != "s" && unit != "ms") return Error{"'unit' must be s or ms"};
  return CustomReader{*compiled, unit == "ms" ? 0.001 : 1};
}

std::optional<CustomReader> custom_reader(const Params& params) {
  auto reader = custom_reader(params.text("pattern"), params.text("unit"));
  return reader ? std::optional(*reader) : std::nullopt;
}

std::optional<Error> check_reader(const Params& params) {
  const auto reader = custom_reader(params.text("pattern"), params.text("unit"));
  return params.has("pattern") && !reader ? std::optional(reader.error()) : std::nullopt;
}

ParamSpec pattern_param() {
  return {.name = "pattern",
          .help =
              "for a log that is not Megatron's, NeMo's or torchtitan's: a regular expression whose two groups are "
              "the step's number and its duration"};
}

std::vector<Step> read_steps(std::string_view log, const std::optional<CustomReader>& custom) {
  static const Pattern bad_loss(R"((?i)loss"?[:=] *-?(nan|inf))");
  std::vector<Step> steps;
  std::set<std::int64_t> seen;
  TitanReader titan;
  for (const auto whole_line : split_lines(log)) {
    for (const auto line : split(whole_line, '\r')) {
      auto step = custom ? custom_step(line, *custom) : megatron_step(line);
      if (!step && !custom) step = nemo_step(line);
      if (!step && !custom) step = titan.read(line);
      if (!step || !seen.insert(step->number).second) continue;
      step->line = line;
      step->loss_is_finite = !bad_loss.found_in(line);
      steps.push_back(*step);
    }
  }
  return steps;
}

Result<Timing> time_steps(const std::vector<Step>& steps, std::size_t warmup) {
  if (steps.empty())
    return Error{"the log has no training steps in Megatron's, NeMo's or torchtitan's form, or the pattern's"};
  Timing timing;
  std::vector<double> durations;
  std::vector<double> rates;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    if (!step.loss_is_finite) return Error{fmt::format("the loss at step {} is not a number", step.number)};
    if (i < warmup || step.seconds.value_or(0) <= 0) continue;
    timing.judged.push_back(step);
    durations.push_back(*step.seconds);
  }
  if (durations.empty())
    return Error{fmt::format("none of the log's {} has a duration after the warm-up", count_of(steps.size(), "step"))};
  for (std::size_t i = warmup; i < steps.size(); ++i) {
    if (!steps[i].throughput) continue;
    rates.push_back(*steps[i].throughput);
    timing.throughput_unit = steps[i].throughput_unit;
  }
  timing.step_time = median(durations);
  timing.throughput = rates.empty() ? 1 / timing.step_time : median(rates);
  if (rates.empty()) timing.throughput_unit = "steps/s";
  return timing;
}

}  // namespace migrate::steps::training
