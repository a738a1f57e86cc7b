#include "orchestrator/cost/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/result.hpp"
#include "base/text.hpp"

namespace migrate::cost {
namespace {

constexpr double kHoursInMonth = 8760.0 / 12;
constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
constexpr double kHalfCent = 0.005;

// Prices the items in one case, at one utilisation.
class Pricer {
 public:
  Pricer(const Study& study, Case which, double utilisation) : study_(study), case_(which), utilisation_(utilisation) {}

  double monthly_gpu_hours() const { return study_.gpus * kHoursInMonth * utilisation_; }

  Bill bill(const std::vector<Item>& items) const {
    Bill bill;
    for (const Item& item : items) bill.lines.push_back(line(item));
    return bill;
  }

  // What the cloud goes on charging after the decision to move.
  Bill moving(const Bill& cloud) const {
    Bill bill;
    Line overlap = blank("the cloud, during the move", Category::one_time, "");
    for (const Line& line : cloud.lines) {
      if (line.category != Category::recurring) continue;
      for (std::size_t month = 1; month <= static_cast<std::size_t>(study_.overlap_months); ++month)
        overlap.payments[month] += line.payments[month];
    }
    if (study_.overlap_months > 0) bill.lines.push_back(std::move(overlap));
    for (const Item& item : study_.cloud) {
      const auto* metered = std::get_if<Metered>(&item.pricing);
      if (metered == nullptr || !metered->commitment) continue;
      Line& unused = bill.lines.emplace_back(blank("unused commitment for " + item.name, Category::exit, item.owner));
      for (int month = study_.overlap_months + 1; month <= metered->commitment->months; ++month) {
        unused.payments[static_cast<std::size_t>(std::min(month, study_.months))] +=
            item.lacks.empty() ? metered->commitment->per_month.in(case_) : kUnknown;
      }
    }
    return bill;
  }

 private:
  Line blank(std::string name, Category category, std::string owner) const {
    return {std::move(name), category, std::move(owner),
            std::vector<double>(static_cast<std::size_t>(study_.months) + 1)};
  }

  double charge(const Priced& item, int /*month*/) const { return item.price.in(case_)*item.quantity.in(case_); }

  double charge(const Tiered& item, int /*month*/) const {
    double sum = 0;
    double floor = 0;
    for (const Tiered::Tier& tier : item.tiers) {
      sum += std::max(0.0, std::min(item.quantity.in(case_), tier.up_to) - floor) * tier.price.in(case_);
      floor = tier.up_to;
    }
    return sum;
  }

  double charge(const Metered& item, int month) const {
    const double used = monthly_gpu_hours() * item.per_gpu_hour.in(case_);
    const bool committed = item.commitment && month <= item.commitment->months;
    return committed ? std::max(used, item.commitment->per_month.in(case_)) : used;
  }

  double charge(const Power& item, int /*month*/) const {
    const double kilowatts = std::lerp(item.idle_kw.in(case_), item.busy_kw.in(case_), utilisation_);
    return kilowatts * item.pue.in(case_)*kHoursInMonth * item.per_kwh.in(case_);
  }

  void depreciate(const Priced& item, Line& line) const {
    const int life = item.depreciation->months;
    const double price = line.payments.front();
    const double wear = price - item.depreciation->salvage.in(case_)*item.quantity.in(case_);
    int bought = 0;
    for (; bought + life < study_.months; bought += life)
      line.payments[static_cast<std::size_t>(bought + life) + 1] = wear;
    line.residual = price - wear * (study_.months - bought) / life;
  }

  Line line(const Item& item) const {
    Line line = blank(item.name, item.category, item.owner);
    const bool recurs = item.category == Category::recurring;
    for (int month = recurs ? 1 : 0; month <= (recurs ? study_.months : 0); ++month) {
      line.payments[static_cast<std::size_t>(month)] =
          item.lacks.empty() ? std::visit([&](const auto& held) { return charge(held, month); }, item.pricing)
                             : kUnknown;
    }
    const auto* priced = std::get_if<Priced>(&item.pricing);
    if (priced != nullptr && priced->depreciation) depreciate(*priced, line);
    return line;
  }

  const Study& study_;
  Case case_;
  double utilisation_;
};

Outcome price(const Study& study, Case cloud, Case colocation, double utilisation) {
  const Pricer staying(study, cloud, utilisation);
  Outcome outcome{staying.bill(study.cloud), Pricer(study, colocation, utilisation).bill(study.colocation),
                  staying.monthly_gpu_hours() * study.months};
  for (Line& line : staying.moving(outcome.cloud).lines) outcome.colocation.lines.push_back(std::move(line));
  return outcome;
}

std::optional<int> break_even_month(const Outcome& outcome, int months) {
  std::optional<int> since;
  double ahead = 0;
  for (int month = 0; month <= months; ++month) {
    for (const Line& line : outcome.cloud.lines) ahead += line.payments[static_cast<std::size_t>(month)];
    for (const Line& line : outcome.colocation.lines) ahead -= line.payments[static_cast<std::size_t>(month)];
    since = ahead > -kHalfCent ? std::optional(since.value_or(month)) : std::nullopt;
  }
  return since;
}

// A commitment bends the cloud's line, so the two can cross more than once.
std::vector<std::pair<double, double>> cheaper_at(const Study& study, Case which) {
  std::vector<std::pair<double, double>> stretches;
  bool inside = false;
  for (int tenths = 0; tenths <= 1000; ++tenths) {
    const bool cheaper = price(study, which, which, tenths / 1000.0).saving() > -kHalfCent;
    if (cheaper && !inside) stretches.emplace_back(tenths / 10.0, 0);
    if (cheaper) stretches.back().second = tenths / 10.0;
    inside = cheaper;
  }
  return stretches;
}

void add_unknowns(std::vector<std::string>& unknowns, std::string_view side, const std::vector<Item>& items) {
  for (const Item& item : items) {
    if (item.lacks.empty()) continue;
    unknowns.push_back(fmt::format("{}.{}.{}: no {}", side, kCategoryKeys.at(static_cast<std::size_t>(item.category)),
                                   item.name, join(item.lacks, ", no ")));
  }
}

}  // namespace

double Line::cost() const { return std::accumulate(payments.begin(), payments.end(), -residual); }

double Bill::total(Category category) const {
  double sum = 0;
  for (const Line& line : lines) sum += line.category == category ? line.cost() : 0;
  return sum;
}

double Bill::total() const { return total(Category::one_time) + total(Category::recurring) + total(Category::exit); }

Comparison compare(const Study& study) {
  Comparison result{.least_saving = kUnknown, .greatest_saving = kUnknown};
  add_unknowns(result.unknowns, "cloud", study.cloud);
  add_unknowns(result.unknowns, "colocation", study.colocation);
  for (const Case which : kCases) {
    Outcome& outcome = result.cases.at(static_cast<std::size_t>(which));
    outcome = price(study, which, which, study.utilisation.in(which));
    if (!result.unknowns.empty()) continue;
    outcome.break_even_month = break_even_month(outcome, study.months);
    outcome.cheaper_at = cheaper_at(study, which);
    for (const Case other : kCases) {
      for (const double utilisation : study.utilisation.values) {
        const double saving = price(study, which, other, utilisation).saving();
        result.least_saving = std::fmin(result.least_saving, saving);
        result.greatest_saving = std::fmax(result.greatest_saving, saving);
      }
    }
  }
  if (!result.unknowns.empty()) return result;
  const double saving = result.in(Case::expected).saving();
  result.verdict = std::abs(saving) < kHalfCent ? Verdict::even : saving > 0 ? Verdict::colocation : Verdict::cloud;
  return result;
}

}  // namespace migrate::cost
