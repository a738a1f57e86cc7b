#include "steps/workload/log_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace migrate::steps::training {
namespace {

bool is_loss(const Field& field) {
  static const Pattern setting(R"(loss (?:scal|weight|coef|mask|time))");
  return contains(field.name, "loss") && !setting.found_in(field.name);
}

bool is_training_loss(const Field& field) {
  static const Pattern other(R"(\b(?:e?val|valid|validation|evaluation|test|best|min|max)\b)");
  return is_loss(field) && !other.found_in(field.name);
}

bool is_gradient_norm(const Field& field) {
  static const Pattern norm(R"(\bgrad(?:ient)?[ .0-9-]*norm|\bgnorm)");
  static const Pattern setting(R"(\b(?:max|clip)\b)");
  return contains(field.name, "norm") && norm.found_in(field.name) && !setting.found_in(field.name);
}

std::string at_step(std::optional<std::int64_t> step) { return step ? fmt::format(" at step {}", *step) : ""; }

std::string not_finite(std::string_view what, std::optional<std::int64_t> step, double value) {
  return fmt::format("the {}{} is {}", what, at_step(step), std::isnan(value) ? "not a number" : "infinite");
}

// In fp16, Megatron skips a step whose gradients overflow, prints no loss for it, and lowers the loss scale.
bool skipped_by_loss_scaler(const Fields& fields) {
  return value_of(fields, "skipped iterations").value_or(0) > 0 && value_of(fields, "loss scale").value_or(0) > 1;
}

std::optional<std::string> fault_in_numbers(std::optional<std::int64_t> step, const Fields& fields) {
  for (const Field& field : fields) {
    if (std::isfinite(field.value)) continue;
    const bool nan = std::isnan(field.value);
    if (nan ? is_loss(field) : is_training_loss(field)) return not_finite("loss", step, field.value);
    if (is_gradient_norm(field) && !skipped_by_loss_scaler(fields))
      return not_finite("gradient norm", step, field.value);
  }
  if (const double count = value_of(fields, "nan iterations").value_or(0); count != 0)
    return fmt::format("the count of NaN iterations{} is {}", at_step(step), count);
  return std::nullopt;
}

std::string vanished(std::optional<std::int64_t> step) { return fmt::format("the loss{} has vanished", at_step(step)); }

}  // namespace

void LogBuilder::add_step(Step step) {
  constexpr double kShortest = 1e-9;
  constexpr double kLargest = 1e18;
  if (step.seconds && !(*step.seconds > kShortest && *step.seconds < kLargest)) step.seconds.reset();
  if (step.throughput && !(std::abs(*step.throughput) < kLargest)) step.throughput.reset();
  if (steps_seen_.insert(step.number).second) log_.steps.push_back(step);
}

void LogBuilder::add_fields(std::optional<std::int64_t> step, const Fields& fields, LossRule rule) {
  const Field* loss = training_loss(fields);
  const auto fault = fault_in_numbers(step, fields);
  if (!has_vanished(loss, rule)) {
    if (fault) return diverge(*fault);
    if (loss != nullptr) add_loss(step, loss->value);
  } else if (fault) {
    diverge(fmt::format("{}, and {}", vanished(step), *fault));
  } else if (skipped_by_loss_scaler(fields)) {
    skipped_.insert(step);
  } else {
    diverge(vanished(step));
  }
}

void LogBuilder::add_fields_that_may_overflow(std::optional<std::int64_t> step, Fields fields, LossRule rule) {
  const auto has_overflowed = [](const Field& field) { return is_gradient_norm(field) && !std::isfinite(field.value); };
  const auto norm = std::ranges::find_if(fields, has_overflowed);
  const Field* loss = training_loss(fields);
  const bool loss_is_sound = loss != nullptr && std::isfinite(loss->value) && !has_vanished(loss, rule);
  if (loss_is_sound && norm == fields.end()) overflow_.reset();
  if (loss_is_sound && norm != fields.end()) {
    if (!overflow_) overflow_ = not_finite("gradient norm", step, norm->value);
    std::erase_if(fields, has_overflowed);
  }
  add_fields(step, fields, rule);
}

TrainingLog LogBuilder::finish() {
  if (overflow_) {
    log_.overflowing = !log_.divergence || log_.recovered;
    diverge(*overflow_);
  }
  // One skipped step at the end is an ordinary overflow, whose next step is not logged yet.
  if (skipped_.size() > 1) diverge(vanished(*skipped_.begin()) + ", and every later step was skipped too");
  return std::move(log_);
}

const Field* LogBuilder::training_loss(const Fields& fields) {
  if (loss_name_.empty()) {
    for (const std::string_view usual : {"lm loss", "loss", "train loss", "reduced train loss", "train loss step"}) {
      if (std::ranges::count(fields, usual, &Field::name) == 0) continue;
      loss_name_ = usual;
      break;
    }
  }
  if (!loss_name_.empty()) {
    const auto named = std::ranges::find(fields, loss_name_, &Field::name);
    return named == fields.end() ? nullptr : &*named;
  }
  const auto any = std::ranges::find_if(fields, is_training_loss);
  return any == fields.end() ? nullptr : &*any;
}

bool LogBuilder::has_vanished(const Field* loss, LossRule rule) const {
  constexpr double kRoundsToZero = 0.001;
  if (rule == LossRule::optional) return false;
  if (loss == nullptr) return rule == LossRule::required || !log_.losses.empty();
  const bool was_near_zero = !log_.losses.empty() && std::abs(log_.losses.back().value) < kRoundsToZero;
  return loss->value == 0 && !was_near_zero;
}

void LogBuilder::add_loss(std::optional<std::int64_t> step, double value) {
  skipped_.clear();
  log_.recovered = log_.divergence.has_value();
  if (!step || steps_with_loss_.insert(*step).second) {
    log_.losses.push_back({step, value});
  } else if (log_.losses.back().step == step) {
    // A bar is first drawn with the loss of the step before.
    log_.losses.back().value = value;
  }
}

void LogBuilder::diverge(std::string sign) {
  log_.recovered = false;
  if (!log_.divergence) log_.divergence = overflow_.value_or(std::move(sign));
}

std::optional<std::string> reported_divergence(const Lines& lines) {
  static const Pattern mentions_nan(R"((?i)nan|found inf|not finite)");
  static const Pattern complaint(R"((?i)\bfound (?:nan|inf) in (?:local|global) |\bloss is (?:nan|not finite)\b)");
  const auto is_training_nan = [](const Field& field) {
    return std::isnan(field.value) && (is_training_loss(field) || is_gradient_norm(field));
  };
  for (const Line& line : lines) {
    if (!mentions_nan.found_in(line.text)) continue;
    const Fields fields = fields_of(line);
    if (complaint.found_in(line.text) ||
        (std::ranges::any_of(fields, is_training_nan) && !skipped_by_loss_scaler(fields)))
      return "a rank reports a loss or gradient that is not a number: " + excerpt_of(line.text);
  }
  return std::nullopt;
}

}  // namespace migrate::steps::training
