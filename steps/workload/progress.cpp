#include "steps/workload/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/assert.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace migrate::steps::training {
namespace {

constexpr std::size_t kFewLosses = 5;
constexpr std::size_t kLossesInBand = 15;

double median_of(std::span<const Loss> losses) {
  MIGRATE_ASSERT(!losses.empty());
  std::vector<double> values;
  for (const Loss& loss : losses) values.push_back(loss.value);
  return median(values);
}

std::optional<double> recent_step_time(const std::vector<Step>& steps) {
  constexpr std::size_t kRecent = 100;
  std::vector<double> durations;
  for (const Step& step : std::span(steps).last(std::min(steps.size(), kRecent)))
    if (step.seconds) durations.push_back(*step.seconds);
  return durations.empty() ? std::nullopt : std::optional(median(durations));
}

Value rounded(double number) { return Value::spelled_number(fmt::format("{:.6g}", number)); }

}  // namespace

Progress progress_of(const TrainingLog& log) {
  constexpr std::size_t kSampleEvery = 10;
  constexpr std::size_t kFurthestBack = 300;
  Progress progress{.step_time = recent_step_time(log.steps),
                    .batches_per_epoch = log.epochs ? log.epochs->batches : 0};
  for (std::size_t back = std::min(log.losses.size(), kFurthestBack); back > 0; --back)
    if (back <= kLossesInBand || back % kSampleEvery == 0)
      progress.losses.push_back(log.losses[log.losses.size() - back]);
  return progress;
}

std::string to_record(const Progress& progress) {
  Value losses = Value::List{};
  for (const Loss& loss : progress.losses)
    losses.push(Value::List{loss.step ? Value(*loss.step) : Value(), rounded(loss.value)});
  return to_json(Value::Map{{"step_time_s", progress.step_time ? rounded(*progress.step_time) : Value()},
                            {"batches_per_epoch", progress.batches_per_epoch},
                            {"losses", std::move(losses)}});
}

Result<Progress> parse_record(std::string_view record) {
  const Error malformed{"'before' must be the metric `record` of a workload.progress step"};
  const auto tree = parse_json(record);
  if (!tree || !(*tree)["losses"].is_list()) return malformed;
  Progress progress{.step_time = (*tree)["step_time_s"].number(),
                    .batches_per_epoch = parse_integer((*tree)["batches_per_epoch"].text()).value_or(0)};
  if (progress.step_time && *progress.step_time <= 0) return malformed;
  for (const Value& pair : (*tree)["losses"].items()) {
    if (pair.items().size() != 2 || !pair.items()[1].number()) return malformed;
    progress.losses.push_back({parse_integer(pair.items()[0].text()), *pair.items()[1].number()});
  }
  return progress;
}

double first_loss(const std::vector<Loss>& losses) {
  return median_of(std::span(losses).first(std::min(losses.size(), kFewLosses)));
}

double last_loss(const std::vector<Loss>& losses) {
  return median_of(std::span(losses).last(std::min(losses.size(), kFewLosses)));
}

LossBand band_around(const std::vector<Loss>& losses, std::optional<std::int64_t> step, double tolerance_percent) {
  // Three standard deviations, estimated from the median deviation so that one spike does not widen the band.
  constexpr double kScatter = 3 * 1.4826;
  std::vector<Loss> nearest(losses.rbegin(), losses.rend());
  if (step && std::ranges::all_of(losses, [](const Loss& loss) { return loss.step.has_value(); })) {
    std::ranges::stable_sort(nearest, {}, [&](const Loss& loss) {
      return std::abs(static_cast<double>(*loss.step) - static_cast<double>(*step));
    });
  }
  nearest.resize(std::min(nearest.size(), kLossesInBand));
  const double middle = median_of(nearest);
  for (Loss& loss : nearest) loss.value = std::abs(loss.value - middle);
  return {middle, std::max(std::abs(middle) * tolerance_percent / 100, kScatter * median_of(nearest))};
}

}  // namespace migrate::steps::training
