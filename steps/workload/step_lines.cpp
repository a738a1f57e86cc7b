#include "steps/workload/step_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "steps/common/rank_labels.hpp"

namespace migrate::steps::training {
namespace {

std::optional<std::int64_t> step_number(std::optional<double> number) {
  if (!number || !(*number >= 0 && *number <= 1e15)) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<double> in_seconds(double number, std::string_view unit) {
  if (unit == "ms" || unit == "msec" || unit == "milliseconds") return number / 1000;
  if (unit == "s" || unit == "sec" || unit == "secs" || unit == "seconds") return number;
  if (unit == "min" || unit == "minutes") return number * 60;
  return std::nullopt;
}

bool is_iteration_time(const Field& field) {
  static const Pattern name(R"(time per (?:iteration|iter|step)\b|\b(?:iteration|iter|step) time\b)");
  return contains(field.name, "time") && name.found_in(field.name);
}

// Forks write "(ms): 12500.0", "(s): 12.50", "_ms=12500.0" and ": 12.5 s". Without a unit there is no telling.
std::optional<double> seconds_of(const Field& time) {
  static const Pattern last_word(R"((\w+)\)?\z)");
  const auto word = last_word.search(time.name);
  const auto by_name = word ? in_seconds(time.value, (*word)[1]) : std::nullopt;
  return by_name ? by_name : in_seconds(time.value, time.unit);
}

LossRule megatron_loss_rule(const Line& line, const Fields& fields) {
  // These follow the loss, so the line was not cut off before it.
  if (find_field(fields, "loss scale") != nullptr || find_field(fields, "nan iterations") != nullptr)
    return LossRule::required;
  const bool whole = find_field(fields, "grad norm") != nullptr || (line.ended && trim(line.text).ends_with('|'));
  return whole ? LossRule::continues : LossRule::optional;
}

// Under pipelining only torchtitan's last stage knows the loss. The others print -1, or a sum of several.
bool is_placeholder_loss(const Field& field) {
  return field.name == "loss" && field.value < 0 && std::isfinite(field.value);
}

std::optional<Time> time_of(std::string_view line) {
  static const Pattern stamp(R"((\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)[,.](\d{3}))");
  const auto found = stamp.search(line);
  if (!found) return std::nullopt;
  const auto second = parse_time(fmt::format("{}T{}Z", (*found)[1], (*found)[2]));
  if (!second) return std::nullopt;
  return *second + Duration(static_cast<int>(parse_number((*found)[3]).value_or(0)));
}

}  // namespace

void read_megatron(const Lines& lines, const LogReader& /*reader*/, LogBuilder& builder) {
  static const Pattern iteration(R"(\biteration[ :=]+(\d+) *[/|])");
  for (const Line& line : lines) {
    const auto found = contains(line.text, "time") ? iteration.search(line.text) : std::nullopt;
    const auto number = found ? step_number(parse_number((*found)[1])) : std::nullopt;
    if (!number) continue;
    const Fields fields = fields_of(line);
    const auto time = std::ranges::find_if(fields, is_iteration_time);
    if (time == fields.end()) continue;
    Step step{.number = *number, .seconds = seconds_of(*time), .throughput_unit = "samples/s", .offset = line.offset};
    if (const auto samples = value_of(fields, "global batch size"); samples && step.seconds.value_or(0) > 0)
      step.throughput = *samples / *step.seconds;
    builder.add_step(step);
    builder.add_fields(number, fields, megatron_loss_rule(line, fields));
  }
}

// DLLogger's JSON, the console's "name: value |", and the progress bar's "name=value".
void read_nemo(const Lines& lines, const LogReader& /*reader*/, LogBuilder& builder) {
  for (const Line& line : lines) {
    if (!contains(line.text, "global_step")) continue;
    const Fields fields = fields_of(line);
    const auto number = step_number(value_of(fields, "global step"));
    const auto seconds = value_of(fields, "train step timing in s");
    if (!number || (!seconds && !contains(line.text, "Training epoch "))) continue;
    builder.add_step({.number = *number, .seconds = seconds, .offset = line.offset});
    builder.add_fields(number, fields, line.ended ? LossRule::continues : LossRule::optional);
  }
}

// torchtitan prints no duration, so it is the time between lines.
void read_torchtitan(const Lines& lines, const LogReader& /*reader*/, LogBuilder& builder) {
  std::optional<std::pair<std::int64_t, Time>> last;
  for (const Line& line : lines) {
    if (!contains(line.text, "ps:") || contains(line.text, "validate step")) continue;
    Fields fields = fields_of(line);
    const auto number = step_number(value_of(fields, "step"));
    const auto tokens = value_of(fields, contains(line.text, "wps:") ? "wps" : "tps");
    const auto time = time_of(line.text);
    if (!number || !tokens || !time) continue;
    Step step{.number = *number, .throughput = tokens, .throughput_unit = "tokens/s/GPU", .offset = line.offset};
    if (!last || *number > last->first) {
      if (last) step.seconds = seconds_in(*time - last->second) / static_cast<double>(*number - last->first);
      last = {*number, *time};
    }
    builder.add_step(step);
    const bool other_stage = std::erase_if(fields, is_placeholder_loss) > 0;
    builder.add_fields(number, fields, other_stage ? LossRule::optional : LossRule::continues);
  }
}

// Only DeepSpeed's pipeline engine prints steps: "steps: 10 loss: 2.3000 iter time (s): 0.512 samples/sec: 62.500".
void read_deepspeed(const Lines& lines, const LogReader& /*reader*/, LogBuilder& builder) {
  for (const Line& line : lines) {
    if (!contains(line.text, "iter time (s)")) continue;
    const Fields fields = fields_of(line);
    const auto number = step_number(value_of(fields, "steps"));
    if (!number) continue;
    builder.add_step({.number = *number,
                      .seconds = value_of(fields, "iter time (s)"),
                      .throughput = value_of(fields, "samples/sec"),
                      .throughput_unit = "samples/s",
                      .offset = line.offset});
    builder.add_fields(number, fields, LossRule::continues);
  }
}

void read_custom(const Lines& lines, const CustomReader& custom, LogBuilder& builder) {
  // "loss 4.08" becomes "loss=4.08", since a user's own line often has no sign there.
  static const Pattern unsigned_field(R"((?i)(?:loss|norm)( )[ -]*(?:\d|nan\b|inf\b))");
  for (const Line& line : lines) {
    auto found = custom.pattern.search(line.text);
    if (!found) found = custom.pattern.search(without_rank_labels(line.text));
    if (!found) found = custom.pattern.search(trim(without_rank_labels(line.text)));
    const auto number = found ? step_number(parse_number((*found)[1])) : std::nullopt;
    if (!number) continue;
    Step step{.number = *number, .offset = line.offset};
    if (const auto duration = parse_number((*found)[2])) step.seconds = *duration * custom.seconds_per_unit;
    builder.add_step(step);
    Line with_signs = line;
    for (const auto& field : unsigned_field.search_all(line.text))
      with_signs.text[static_cast<std::size_t>(field[1].data() - line.text.data())] = '=';
    builder.add_fields(number, fields_of(with_signs), LossRule::optional);
  }
}

}  // namespace migrate::steps::training
