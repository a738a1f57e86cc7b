#include "orchestrator/engine/gate/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/gate/quantities.hpp"

namespace migrate::engine {
namespace {

// Lets a value that is exactly on a percentage's edge pass, whichever way the division rounded.
constexpr double kRounding = 1e-9;
// How far apart the clocks of two operators' machines may be.
constexpr Duration kClockSkew = std::chrono::seconds(2);

int gravity(Verdict verdict) {
  static constexpr std::array kRising{Verdict::not_applicable, Verdict::pass,    Verdict::warn, Verdict::waived,
                                      Verdict::stale,          Verdict::missing, Verdict::fail};
  return static_cast<int>(std::ranges::find(kRising, verdict) - kRising.begin());
}

void worsen(Judgement& judgement, Verdict verdict, std::string note) {
  if (gravity(verdict) <= gravity(judgement.verdict)) return;
  judgement.verdict = verdict;
  judgement.note = std::move(note);
}

void fail_by(Judgement& judgement, const Miss& miss, std::string note) {
  const bool fails_otherwise = judgement.verdict == Verdict::fail && !judgement.miss;
  if (!fails_otherwise && (!judgement.miss || miss.shortfall > judgement.miss->shortfall)) judgement.miss = miss;
  worsen(judgement, Verdict::fail, std::move(note));
}

// A whole number in full, any other to `digits` significant ones, and neither with an exponent.
std::string in_digits(double number, int digits) {
  const int before_point = !std::isnormal(number) ? 1 : static_cast<int>(std::floor(std::log10(std::abs(number)))) + 1;
  std::string text = fmt::format("{:.{}f}", number, std::max(0, digits - before_point));
  if (contains(text, ".")) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

// Bare bits and bytes by the million are given a prefix.
std::optional<std::string> scaled(double number, const std::string& unit) {
  if (number < 1e6 || number >= 1e18) return std::nullopt;
  if (unit == "B" || unit == "bytes") return format_bytes(static_cast<std::uint64_t>(number));
  if (unit != "bit/s" && unit != "B/s") return std::nullopt;
  const char* prefix = "MGTP";
  for (number /= 1e6; number >= 1000; number /= 1000) ++prefix;
  return fmt::format("{} {}{}", in_digits(number, 4), *prefix, unit == "B/s" ? "B/s" : "b/s");
}

std::string with_unit(double number, const std::string& unit) {
  return scaled(number, unit).value_or(in_digits(number, 7) + (unit.empty() || unit == "%" ? "" : " ") + unit);
}

// Text is compared as text, so that version 1.10 is not 1.1; only a plain whole number also equals 8.0.
bool is_equal(const Sample& sample, const Value& expected) {
  if (const auto* number = std::get_if<double>(&sample.value)) {
    const auto quantity = parse_quantity(expected.text());
    const auto wanted = quantity ? convert(*quantity, sample.unit) : Result<double>(Error{});
    return wanted && *wanted == *number;
  }
  const auto measured = quantity_of(sample);
  const auto wanted = parse_quantity(expected.text());
  if (measured && wanted && !measured->unit.empty() && !wanted->unit.empty()) {
    const auto converted = convert(*wanted, measured->unit);
    return converted && *converted == measured->number;
  }
  const std::string text = text_of(sample.value);
  const auto whole = parse_integer(expected.text());
  const bool plain = whole && expected.type() == Value::Type::number && std::to_string(*whole) == expected.text();
  return text == expected.text() || (plain && parse_number(text) == static_cast<double>(*whole));
}

void check_bound(Judgement& judgement, const Quantity& bound, bool is_floor) {
  const auto measured = quantity_of(judgement.sample, bound.unit);
  if (!measured) return worsen(judgement, Verdict::missing, measured.error().message);
  const auto limit = in_unit_of(judgement.sample, *measured, bound, "the threshold");
  if (!limit) return worsen(judgement, Verdict::missing, limit.error().message);
  const bool prints_percent = measured->unit == "%" && judgement.sample.unit.empty();
  if (is_floor && prints_percent && bound.unit.empty() && *limit > 0 && *limit <= 1) {
    return worsen(judgement, Verdict::missing,
                  "it is in percent, and the threshold could be a fraction; write it with %");
  }
  const double shortfall = is_floor ? *limit - measured->number : measured->number - *limit;
  if (shortfall <= 0) return;
  fail_by(judgement, {*measured, shortfall, !is_floor},
          fmt::format("{} {}", is_floor ? "below" : "above", with_unit(bound.number, bound.unit)));
}

// Finds the baseline value for each sample: that of the same subject, else the median.
class BaselineValues {
 public:
  explicit BaselineValues(const Samples& baseline) : baseline_(baseline) {
    for (const Sample& sample : baseline) by_subject_.emplace(sample.subject, &sample);
  }

  Result<double> value_for(const Sample& sample, const Quantity& measured) {
    if (const auto paired = by_subject_.find(sample.subject); paired != by_subject_.end()) {
      return comparable(*paired->second, sample, measured);
    }
    const auto key = std::tuple(sample.basis, sample.unit, measured.unit);
    if (!medians_.contains(key)) medians_.emplace(key, median_for(sample, measured));
    return medians_.at(key);
  }

 private:
  static Result<double> comparable(const Sample& base, const Sample& sample, const Quantity& measured) {
    const auto quantity = quantity_of(base, measured.unit);
    if (!quantity) return Error{fmt::format("no baseline for {}: {}", base.subject, quantity.error().message)};
    if (base.stale) return Error{"the baseline is stale"};
    if (base.basis != sample.basis) {
      return Error{fmt::format("the baseline was taken at '{}', and this at '{}'", base.basis, sample.basis)};
    }
    return in_unit_of(sample, measured, *quantity, "the baseline");
  }

  Result<double> median_for(const Sample& sample, const Quantity& measured) const {
    std::vector<double> values;
    for (const Sample& base : baseline_) {
      auto value = comparable(base, sample, measured);
      if (!value) return value;
      values.push_back(*value);
    }
    if (values.empty()) return Error{"the baseline has no values"};
    return median(std::move(values));
  }

  const Samples& baseline_;
  std::map<std::string, const Sample*> by_subject_;
  std::map<std::tuple<std::string, std::string, std::string>, Result<double>> medians_;
};

Result<double> allowance(const Tolerance& tolerance, double base, const Sample& sample, const Quantity& measured) {
  if (tolerance.amount.unit == "%") return std::abs(base) * tolerance.amount.number / 100;
  if (tolerance.amount.number == 0 && tolerance.amount.unit.empty()) return 0.0;
  return in_unit_of(sample, measured, tolerance.amount, "`within`");
}

void check_baseline(Judgement& judgement, const Baseline& rule, BaselineValues& reference) {
  const auto measured = quantity_of(judgement.sample, rule.within.amount.unit);
  if (!measured) return worsen(judgement, Verdict::missing, measured.error().message);
  auto base = reference.value_for(judgement.sample, *measured);
  if (!base) return worsen(judgement, Verdict::missing, base.error().message);
  const Better better = rule.better == Better::unknown ? judgement.sample.better : rule.better;
  std::string expected = "the baseline's " + with_unit(*base, measured->unit);
  if (rule.speedup != 1) {
    if (better == Better::unknown) return worsen(judgement, Verdict::missing, "`speedup` needs `better`");
    *base = better == Better::higher ? *base * rule.speedup : *base / rule.speedup;
    expected = fmt::format("{}, which is {} sped up {} times", with_unit(*base, measured->unit), expected,
                           format_number(rule.speedup));
  }
  const double rise = measured->number - *base;
  const double worse_by = better == Better::higher ? -rise : better == Better::lower ? rise : std::abs(rise);
  const std::string change =
      *base == 0 ? (rise < 0 ? "" : "+") + in_digits(rise, 6) : fmt::format("{:+.1f}%", 100 * rise / std::abs(*base));
  const std::string note = fmt::format("{} against {}", change, expected);
  if (judgement.note.empty()) judgement.note = note;
  const auto check = [&](const Tolerance& tolerance, Verdict beyond) {
    const auto allowed = allowance(tolerance, *base, judgement.sample, *measured);
    if (!allowed) return worsen(judgement, Verdict::missing, allowed.error().message);
    if (worse_by <= *allowed * (1 + kRounding)) return;
    if (beyond != Verdict::fail) return worsen(judgement, beyond, note);
    fail_by(judgement, {*measured, worse_by - *allowed, rise > 0}, note);
  };
  check(rule.within, Verdict::fail);
  if (rule.warn_within) check(*rule.warn_within, Verdict::warn);
}

// 5 ms is not the same as 5 s.
std::string text_with_unit(const Sample& sample) {
  const bool has_unit = std::holds_alternative<double>(sample.value) && !sample.unit.empty();
  return text_of(sample.value) + (has_unit ? " " + sample.unit : "");
}

// The odd ones out fail; without a majority, all do.
void check_same(std::vector<Judgement>& judgements) {
  std::map<std::string, std::size_t> counts;
  for (const Judgement& judgement : judgements) {
    if (const std::string text = text_with_unit(judgement.sample); !text.empty()) ++counts[text];
  }
  if (counts.empty()) return;
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
  const bool tied = std::ranges::count(counts, commonest->second, [](const auto& count) { return count.second; }) > 1;
  for (Judgement& judgement : judgements) {
    const std::string text = text_with_unit(judgement.sample);
    if (text.empty()) continue;
    if (judgements.size() < 2) worsen(judgement, Verdict::missing, "`same` needs two subjects, and there is one");
    if (tied || text != commonest->first) judgement.miss.reset();
    if (tied) worsen(judgement, Verdict::fail, "the values differ");
    if (text != commonest->first) worsen(judgement, Verdict::fail, "most have " + commonest->first.substr(0, 80));
  }
}

void check_value(Judgement& judgement, const Comparison& comparison, BaselineValues& reference) {
  const Sample& sample = judgement.sample;
  if (const auto* missing = std::get_if<steps::Missing>(&sample.value)) {
    return worsen(judgement, Verdict::missing, missing->reason);
  }
  if (text_of(sample.value).empty() && !(comparison.equals && comparison.equals->text().empty())) {
    return worsen(judgement, Verdict::missing, "it is empty");
  }
  if (comparison.equals && !is_equal(sample, *comparison.equals)) {
    worsen(judgement, Verdict::fail, fmt::format("not '{}'", comparison.equals->text()));
  }
  if (comparison.matches && !comparison.matches->found_in(text_of(sample.value))) {
    worsen(judgement, Verdict::fail, "no match for " + comparison.matches->expression());
  }
  if (comparison.at_least) check_bound(judgement, *comparison.at_least, true);
  if (comparison.at_most) check_bound(judgement, *comparison.at_most, false);
  if (comparison.baseline) check_baseline(judgement, *comparison.baseline, reference);
}

void check_age(Judgement& judgement, const Comparison& comparison, Time now) {
  if (std::holds_alternative<steps::Missing>(judgement.sample.value)) return;
  const Duration age = now - judgement.sample.measured;
  if (judgement.sample.stale) {
    judgement.verdict = Verdict::stale;
    judgement.note = "a change has run since it was measured";
  } else if (comparison.max_age && age < -kClockSkew) {
    worsen(judgement, Verdict::stale,
           fmt::format("it is dated {} from now; a clock has been wrong", format_duration(-age)));
  } else if (comparison.max_age && age > *comparison.max_age) {
    worsen(judgement, Verdict::stale, fmt::format("measured {} ago", format_duration(age)));
  } else if (comparison.min_age && age < *comparison.min_age && is_met(judgement.verdict)) {
    judgement.old_enough_at = judgement.sample.measured + *comparison.min_age;
    worsen(judgement, Verdict::missing, "old enough at " + format_time(*judgement.old_enough_at));
  }
}

std::string fold_subjects(const std::vector<const Sample*>& samples) {
  // "gpu01/mlx5_0" and "gpu02/mlx5_0" make "gpu[01-02]/mlx5_0".
  std::map<std::string, Names> hosts_by_rest;
  Names parts;
  for (const Sample* sample : samples) {
    const std::string& host = sample->host;
    const std::string rest = sample->subject.substr(std::min(host.size(), sample->subject.size()));
    if (!host.empty() && sample->subject.starts_with(host) && (rest.empty() || rest[0] == '/' || rest[0] == ' ')) {
      hosts_by_rest[rest].push_back(host);
    } else {
      parts.push_back(sample->subject);
    }
  }
  for (const auto& [rest, hosts] : hosts_by_rest) parts.push_back(fold_nodes(hosts) + rest);
  return join(parts, ", ");
}

}  // namespace

std::vector<Judgement> compare(const Comparison& comparison, const Samples& samples, const Samples& baseline,
                               Time now) {
  if (samples.empty()) return {{{}, Verdict::missing, "there are no values"}};
  BaselineValues reference(baseline);
  std::vector<Judgement> judgements;
  judgements.reserve(samples.size());
  for (const Sample& sample : samples) check_value(judgements.emplace_back(Judgement{sample}), comparison, reference);
  if (comparison.same) check_same(judgements);
  for (Judgement& judgement : judgements) check_age(judgement, comparison, now);
  return judgements;
}

bool covers(const WaivedValue& waived, const Judgement& judgement) {
  if (waived.verdict != judgement.verdict) return false;
  const Sample& sample = judgement.sample;
  const bool same_unit = waived.unit.empty() || waived.unit == sample.unit;
  if (waived.shortfall <= 0) return same_unit && waived.value == text_of(sample.value);
  auto seen = parse_quantity(waived.value);
  if (!seen || !judgement.miss) return false;
  if (seen->unit.empty()) seen->unit = waived.unit;
  const Miss& miss = *judgement.miss;
  const auto value = in_unit_of(sample, miss.measured, *seen, "the waived value");
  const auto shortfall = convert({waived.shortfall, seen->unit}, miss.measured.unit);
  if (!value || !shortfall) return false;
  const double worse_by = miss.too_high ? miss.measured.number - *value : *value - miss.measured.number;
  const double rounding = kRounding * std::abs(*value);
  return worse_by <= rounding && miss.shortfall <= *shortfall + rounding;
}

WaivedValue as_waived(const Judgement& judgement) {
  const Sample& sample = judgement.sample;
  return {sample.subject, judgement.verdict, text_of(sample.value), judgement.miss ? judgement.miss->shortfall : 0,
          sample.unit};
}

Verdict overall(const std::vector<Judgement>& judgements) {
  if (judgements.empty()) return Verdict::missing;
  return std::ranges::max_element(judgements, {}, [](const Judgement& one) { return gravity(one.verdict); })->verdict;
}

std::string describe_requirement(const Comparison& comparison) {
  Names parts;
  if (comparison.equals)
    parts.push_back("equals " + (comparison.equals->text().empty() ? "''" : comparison.equals->text()));
  if (comparison.at_least)
    parts.push_back("at least " + with_unit(comparison.at_least->number, comparison.at_least->unit));
  if (comparison.at_most) parts.push_back("at most " + with_unit(comparison.at_most->number, comparison.at_most->unit));
  if (comparison.matches) parts.push_back("matches " + comparison.matches->expression());
  if (comparison.same) parts.emplace_back("the same everywhere");
  if (const auto& baseline = comparison.baseline) {
    parts.push_back(fmt::format("within {} of {}", baseline->within.text, baseline->source.text()));
    if (baseline->speedup != 1) parts.back() += fmt::format(" sped up {} times", format_number(baseline->speedup));
    if (baseline->warn_within) parts.push_back("warns beyond " + baseline->warn_within->text);
  }
  if (comparison.max_age) parts.push_back(fmt::format("at most {} old", format_duration(*comparison.max_age)));
  if (comparison.min_age) parts.push_back(fmt::format("at least {} old", format_duration(*comparison.min_age)));
  return join(parts, ", ");
}

std::string describe_value(const Sample& sample) {
  constexpr std::size_t kLongest = 200;
  if (const auto* number = std::get_if<double>(&sample.value)) return with_unit(*number, sample.unit);
  const std::string text = text_of(sample.value);
  return printable(text.size() > kLongest ? fmt::format("{}...", text.substr(0, kLongest)) : text);
}

std::string describe_values(const Samples& samples) {
  std::set<std::string> distinct;
  std::vector<std::pair<double, const Sample*>> numbers;
  std::size_t present = 0;
  for (const Sample& sample : samples) {
    if (std::holds_alternative<steps::Missing>(sample.value)) continue;
    ++present;
    distinct.insert(describe_value(sample));
    if (const auto number = parse_number(text_of(sample.value))) numbers.emplace_back(*number, &sample);
  }
  if (distinct.size() <= 1) return distinct.empty() ? "" : *distinct.begin();
  if (numbers.size() < present) return fmt::format("{} different values", distinct.size());
  const auto [least, most] = std::ranges::minmax(numbers, {}, &std::pair<double, const Sample*>::first);
  if (least.first == most.first) return fmt::format("{} different values", distinct.size());
  const std::string& unit = most.second->unit;
  const bool shares_unit = std::holds_alternative<double>(least.second->value) && !scaled(most.first, unit);
  return fmt::format("{} to {}", shares_unit ? with_unit(least.first, "") : describe_value(*least.second),
                     describe_value(*most.second));
}

std::vector<JudgedValue> fold(const std::vector<Judgement>& judgements) {
  std::map<std::tuple<int, std::string, std::string, Verdict>, std::vector<const Sample*>> groups;
  for (const Judgement& one : judgements) {
    groups[{-gravity(one.verdict), describe_value(one.sample), one.note, one.verdict}].push_back(&one.sample);
  }
  std::vector<JudgedValue> values;
  for (const auto& [key, samples] : groups) {
    const auto& [order, value, note, verdict] = key;
    values.push_back({fold_subjects(samples), value, verdict, printable(note)});
  }
  return values;
}

}  // namespace migrate::engine
