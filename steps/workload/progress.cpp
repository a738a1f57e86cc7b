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

Value stored(const Progress& progress) {
  Value losses = Value::List{};
  for (const Loss& loss : progress.losses)
    losses.push(Value::List{loss.step ? Value(*loss.step) : Value(), rounded(loss.value)});
  return Value::Map{{"step_time_s", progress.step_time ? rounded(*progress.step_time) : Value()},
                    {"batches_per_epoch", progress.batches_per_epoch},
                    {"losses", std::move(losses)}};
}

std::optional<Progress> read_progress(const Value& tree) {
  Progress progress{.step_time = tree["step_time_s"].number(),
                    .batches_per_epoch = parse_integer(tree["batches_per_epoch"].text()).value_or(0)};
  if (!tree["losses"].is_list() || progress.step_time.value_or(1) <= 0) return std::nullopt;
  for (const Value& pair : tree["losses"].items()) {
    const auto loss = pair.items().size() == 2 ? pair.items()[1].number() : std::nullopt;
    if (!loss) return std::nullopt;
    progress.losses.push_back({parse_integer(pair.items()[0].text()), *loss});
  }
  return progress;
}

// The last ones, where they or the resumed job's have no steps.
std::vector<Loss> nearest_to(const std::vector<Loss>& losses, std::optional<std::int64_t> step) {
  std::vector<Loss> nearest(losses.rbegin(), losses.rend());
  if (step && std::ranges::all_of(losses, [](const Loss& loss) { return loss.step.has_value(); })) {
    std::ranges::stable_sort(nearest, {}, [&](const Loss& loss) {
      return std::abs(static_cast<double>(*loss.step) - static_cast<double>(*step));
    });
  }
  nearest.resize(std::min(nearest.size(), kLossesCompared));
  return nearest;
}

// Three standard deviations, estimated from the median deviation so that one spike does not widen it.
double scatter_of(std::vector<Loss> losses) {
  constexpr double kScale = 3 * 1.4826;
  const double middle = median_of(losses);
  for (Loss& loss : losses) loss.value = std::abs(loss.value - middle);
  return kScale * median_of(losses);
}

// Of all pairs of an earlier and a later loss, those in which the later is higher. A tie counts half.
double share_of_higher_pairs(std::span<const Loss> earlier, std::span<const Loss> later) {
  double higher = 0;
  for (const Loss& old : earlier)
    for (const Loss& now : later) higher += now.value > old.value ? 1 : now.value < old.value ? 0 : 0.5;
  return higher / static_cast<double>(earlier.size() * later.size());
}

}  // namespace

Progress progress_of(const TrainingLog& log) {
  constexpr std::size_t kSampleEvery = 10;
  constexpr std::size_t kFurthestBack = 300;
  Progress progress{.step_time = recent_step_time(log.steps),
                    .batches_per_epoch = log.epochs ? log.epochs->batches : 0};
  for (std::size_t back = std::min(log.losses.size(), kFurthestBack); back > 0; --back)
    if (back <= kLossesCompared || back % kSampleEvery == 0)
      progress.losses.push_back(log.losses[log.losses.size() - back]);
  return progress;
}

std::string to_record(const ProgressByTask& tasks) {
  Value::Map record;
  for (const auto& [task, progress] : tasks) record.emplace_back(task, stored(progress));
  return to_json(record);
}

Result<ProgressByTask> parse_record(std::string_view record) {
  const Error malformed{"'before' must be the metric `record` of a workload.progress step"};
  const auto tree = parse_json(record);
  if (!tree || !tree->is_map()) return malformed;
  ProgressByTask tasks;
  for (const auto& [task, value] : tree->entries()) {
    const auto progress = read_progress(value);
    if (!progress) return malformed;
    tasks.emplace(task, *progress);
  }
  return tasks;
}

double first_loss(const std::vector<Loss>& losses) {
  return median_of(std::span(losses).first(std::min(losses.size(), kFewLosses)));
}

double last_loss(const std::vector<Loss>& losses) {
  return median_of(std::span(losses).last(std::min(losses.size(), kFewLosses)));
}

LossComparison compare_losses(const std::vector<Loss>& before, const std::vector<Loss>& after,
                              double tolerance_percent) {
  using Verdict = LossComparison::Verdict;
  // Fewer earlier losses cannot show what is chance.
  constexpr std::size_t kFewestToRank = 10;
  const std::vector<Loss> nearest = nearest_to(before, after.front().step);
  const double middle = median_of(nearest);
  const double margin = std::max(std::abs(middle) * tolerance_percent / 100, scatter_of(nearest));
  const auto judged = [&](Verdict verdict) { return LossComparison{verdict, middle, margin}; };
  if (first_loss(after) < middle - margin) return judged(Verdict::lower);
  if (first_loss(after) <= middle + margin) return judged(Verdict::same);

  const auto first = std::span(after).first(std::min(after.size(), kFewLosses));
  const bool all_are_higher = first.size() == kFewLosses && share_of_higher_pairs(nearest, first) == 1;
  if (nearest.size() < kFewestToRank || all_are_higher) return judged(Verdict::higher);
  if (after.size() < kLossesCompared) return judged(Verdict::perhaps_higher);
  // The rank-sum test: 15 losses against 15 reach this share by chance about once in 10,000 times.
  constexpr double kBeyondChance = 0.88;
  const auto more = std::span(after).first(kLossesCompared);
  return judged(share_of_higher_pairs(nearest, more) >= kBeyondChance ? Verdict::higher : Verdict::higher_by_chance);
}

}  // namespace migrate::steps::training
