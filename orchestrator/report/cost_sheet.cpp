#include "orchestrator/report/cost_sheet.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"

namespace migrate::report {
namespace {

using namespace cost;
using cost::Comparison;  // not the runbook's

constexpr std::array<const char*, 3> kCategoryNames{"one-time", "recurring", "exit"};
constexpr std::array<const char*, 4> kVerdicts{"withheld", "cloud", "colocation", "even"};

std::string grouped(double amount) {
  std::string digits = fmt::format("{:.0f}", std::abs(std::round(amount)));
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return (std::round(amount) < 0 ? "-" : "") + digits;
}

Cell unknown() { return {"unknown", Style::bad}; }

Cell money(double amount, Style style = Style::plain) {
  return std::isnan(amount) ? unknown() : Cell(grouped(amount), style);
}

Cell hourly(const Bill& bill, double hours) {
  return std::isnan(bill.total()) ? unknown() : Cell(fmt::format("{:.2f}", bill.total() / hours));
}

template <typename Make>
Row by_case(Row row, const Comparison& comparison, Make make) {
  for (const Outcome& outcome : comparison.cases) row.push_back(make(outcome));
  return row;
}

Table bill_table(const Comparison& comparison, Bill Outcome::* side) {
  Table table{{"Kind", "Item", "Owner", "Low", "Expected", "High"}};
  const auto& lines = (comparison.in(Case::expected).*side).lines;
  for (const Category category : kCategories) {
    const char* kind = kCategoryNames.at(static_cast<std::size_t>(category));
    for (std::size_t index = 0; index < lines.size(); ++index) {
      const Line& line = lines[index];
      if (line.category != category) continue;
      const auto each = [&](const Outcome& outcome) -> const Line& { return (outcome.*side).lines[index]; };
      table.rows.push_back(by_case({std::exchange(kind, ""), line.name, line.owner}, comparison,
                                   [&](const Outcome& one) { return money(each(one).cost() + each(one).residual); }));
      if (line.residual == 0) continue;
      table.rows.push_back(by_case({"", "less its value at the end", ""}, comparison,
                                   [&](const Outcome& one) { return money(-each(one).residual); }));
    }
    table.rows.push_back(by_case({kind, {"subtotal", Style::strong}, ""}, comparison, [&](const Outcome& one) {
      return money((one.*side).total(category), Style::strong);
    }));
  }
  return table;
}

std::string describe_stretches(const Outcome& outcome) {
  std::vector<std::string> parts;
  for (const auto& [from, to] : outcome.cheaper_at) {
    if (from == 0 && to == 100) return "at any";
    parts.push_back(to == 100   ? fmt::format("from {:.1f}%", from)
                    : from == 0 ? fmt::format("up to {:.1f}%", to)
                                : fmt::format("{:.1f}% to {:.1f}%", from, to));
  }
  return parts.empty() ? "at none" : join(parts, " and ");
}

Table summary_table(const Study& study, const Comparison& comparison) {
  Table table{{"Over the period", "Low", "Expected", "High"}, {{"Utilisation"}}};
  for (const double share : study.utilisation.values) table.rows.back().emplace_back(fmt::format("{:g}%", share * 100));
  const auto add = [&](const char* label, auto make) { table.rows.push_back(by_case({label}, comparison, make)); };
  const auto if_known = [&](std::string text) {
    return comparison.unknowns.empty() ? Cell(std::move(text)) : unknown();
  };
  add("Useful GPU-hours", [](const Outcome& one) { return money(one.gpu_hours); });
  add("Cloud", [](const Outcome& one) { return money(one.cloud.total()); });
  add("Colocation", [](const Outcome& one) { return money(one.colocation.total()); });
  add("Saved by moving", [](const Outcome& one) { return money(one.saving(), Style::strong); });
  add("Cloud, per useful GPU-hour", [](const Outcome& one) { return hourly(one.cloud, one.gpu_hours); });
  add("Colocation, per useful GPU-hour", [](const Outcome& one) { return hourly(one.colocation, one.gpu_hours); });
  add("Break-even utilisation", [&](const Outcome& one) { return if_known(describe_stretches(one)); });
  add("Break-even month", [&](const Outcome& one) {
    return if_known(one.break_even_month ? std::to_string(*one.break_even_month) : "not in the period");
  });
  return table;
}

Cell verdict_of(const Study& study, const Comparison& comparison) {
  if (comparison.verdict == Verdict::withheld) {
    return {fmt::format("No verdict: {} unknown or unowned.", count_of(comparison.unknowns.size(), "item")),
            Style::bad};
  }
  const std::string expected =
      comparison.verdict == Verdict::even
          ? "Both cost the same"
          : fmt::format("{} costs {} {} less", comparison.verdict == Verdict::cloud ? "The cloud" : "Colocation",
                        grouped(std::abs(comparison.in(Case::expected).saving())), study.currency);
  const std::string spread =
      comparison.least_saving == comparison.greatest_saving
          ? ""
          : fmt::format(" With one side low and the other high, moving saves between {} and {}{}.",
                        grouped(comparison.least_saving), grouped(comparison.greatest_saving),
                        comparison.least_saving < 0 && comparison.greatest_saving > 0 ? ", so either could win" : "");
  return {expected + " in the expected case." + spread, Style::strong};
}

Value number(double amount, double parts = 100) {
  return std::isnan(amount) ? Value() : Value(std::round(amount * parts) / parts + 0.0);
}

Value bill_json(const Bill& bill, double hours) {
  Value::List items;
  for (const Line& line : bill.lines) {
    items.emplace_back(Value::Map{{"name", line.name},
                                  {"kind", kCategoryKeys.at(static_cast<std::size_t>(line.category))},
                                  {"owner", line.owner},
                                  {"cost", number(line.cost())},
                                  {"residual_value", number(line.residual)}});
  }
  Value json;
  for (const Category category : kCategories)
    json.set(kCategoryKeys.at(static_cast<std::size_t>(category)), number(bill.total(category)));
  return json.set("total", number(bill.total()))
      .set("per_gpu_hour", number(bill.total() / hours, 1e4))
      .set("items", items);
}

}  // namespace

Document cost_sheet(const Study& study, const Comparison& comparison) {
  return {
      fmt::format("Cloud beside colocation: {} over {}, in {}", count_of(static_cast<std::size_t>(study.gpus), "GPU"),
                  count_of(static_cast<std::size_t>(study.months), "month"), study.currency),
      {Heading{"Staying in the cloud"}, bill_table(comparison, &Outcome::cloud), Heading{"Moving to colocation"},
       bill_table(comparison, &Outcome::colocation), Heading{"Side by side"}, summary_table(study, comparison),
       Paragraph{verdict_of(study, comparison)}}};
}

Value cost_json(const Study& study, const Comparison& comparison) {
  Value cases;
  for (const Case which : kCases) {
    const Outcome& outcome = comparison.in(which);
    Value::List stretches;
    for (const auto& [from, to] : outcome.cheaper_at) stretches.emplace_back(Value::Map{{"from", from}, {"to", to}});
    cases.set(kCaseNames.at(static_cast<std::size_t>(which)),
              Value::Map{{"utilisation", number(study.utilisation.in(which) * 100)},
                         {"gpu_hours", number(outcome.gpu_hours)},
                         {"cloud", bill_json(outcome.cloud, outcome.gpu_hours)},
                         {"colocation", bill_json(outcome.colocation, outcome.gpu_hours)},
                         {"saving", number(outcome.saving())},
                         {"break_even_utilisation", comparison.unknowns.empty() ? Value(stretches) : Value()},
                         {"break_even_month", outcome.break_even_month ? Value(*outcome.break_even_month) : Value()}});
  }
  return Value::Map{{"verdict", kVerdicts.at(static_cast<std::size_t>(comparison.verdict))},
                    {"currency", study.currency},
                    {"months", study.months},
                    {"unknown", Value::list_of(comparison.unknowns)},
                    {"least_saving", number(comparison.least_saving)},
                    {"greatest_saving", number(comparison.greatest_saving)},
                    {"cases", cases}};
}

}  // namespace migrate::report
