#include "orchestrator/board/screens/trends.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/gate/quantities.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::board {
namespace {

using namespace engine;

constexpr std::size_t kMostPoints = 48;

struct Point {
  double low = 0;
  double high = 0;
  bool misses = false;
  std::string words;
};

struct Chart {
  std::string caption;
  std::string unit;
  std::vector<Point> points;  // evenly spaced
};

std::string brief(double number) { return fmt::format("{:.4g}", number); }

std::vector<double> limits_of(const Comparison& comparison, const std::string& unit) {
  std::vector<double> limits;
  for (const auto& bound : {comparison.at_least, comparison.at_most}) {
    if (const auto limit = bound ? convert(*bound, unit) : Result<double>(Error{})) limits.push_back(*limit);
  }
  return limits;
}

// A value that misses is a cross, and one that holds a dot. Limits are dashed.
Markup drawn(const Chart& chart, const Comparison& comparison) {
  constexpr double kLeft = 62, kRight = 350, kTop = 10, kBottom = 86;
  if (chart.points.size() < 2) return {};
  const std::vector<double> limits = limits_of(comparison, chart.unit);
  std::vector<double> values = limits;
  for (const Point& point : chart.points) append(values, {point.low, point.high});
  const double least = std::ranges::min(values);
  const double most = std::ranges::max(values);
  const auto y = [&](double value) {
    return most > least ? kBottom - (kBottom - kTop) * (value - least) / (most - least) : (kTop + kBottom) / 2;
  };
  const auto path = [](std::string_view look, const std::string& way, const Markup& content = {}) {
    return element(look, {{"d", way}}, content);
  };
  Markup svg;
  for (const double value : std::set{least, most}) {
    svg += path("path.rule", fmt::format("M{} {:.1f}H{}", kLeft, y(value), kRight));
    svg +=
        element("text", {{"x", brief(kLeft - 10)}, {"y", brief(y(value) + 4)}, {"text-anchor", "end"}}, brief(value));
  }
  for (const double limit : limits) svg += path("path.limit", fmt::format("M{} {:.1f}H{}", kLeft, y(limit), kRight));
  for (std::size_t index = 0; index < chart.points.size(); ++index) {
    const Point& point = chart.points[index];
    const double x =
        kLeft + (kRight - kLeft) * (static_cast<double>(index) + 0.5) / static_cast<double>(chart.points.size());
    std::string way = fmt::format("M{:.1f} {:.1f}V{:.1f}", x, y(point.low), y(point.high));
    if (point.misses)
      way += fmt::format("M{:.1f} {:.1f}l9 9m0 -9l-9 9", x - 4.5, y((point.low + point.high) / 2) - 4.5);
    svg += path(point.misses ? "path.point.bad" : "path.point.good", way, element("title", point.words));
  }
  const std::string label =
      fmt::format("{}: first {}; last {}", chart.caption, chart.points.front().words, chart.points.back().words);
  return element("figure", element("svg", {{"viewBox", "0 0 360 96"}, {"role", "img"}, {"aria-label", label}}, svg) +
                               element("figcaption", chart.caption + (chart.unit.empty() ? "" : ", in " + chart.unit)));
}

// Among many, neighbours share a point, so that no outlier is dropped.
std::vector<Point> thinned(const std::vector<Point>& sorted) {
  std::vector<Point> points;
  const std::size_t together = (sorted.size() + kMostPoints - 1) / kMostPoints;
  for (std::size_t index = 0; index < sorted.size(); ++index) {
    if (index % together == 0 || sorted[index].misses != points.back().misses) points.push_back(sorted[index]);
    points.back().high = sorted[index].high;
  }
  return points;
}

Chart spread_of(const CriterionResult& result) {
  Chart chart;
  for (const Judgement& judgement : result.judgements) {
    const auto quantity = quantity_of(judgement.sample, chart.unit);
    if (quantity && chart.points.empty()) chart.unit = quantity->unit;
    const auto number = quantity ? convert(*quantity, chart.unit) : quantity.error();
    if (!number) continue;
    const bool misses = judgement.verdict != Verdict::pass && judgement.verdict != Verdict::stale;
    chart.points.push_back(
        {*number, *number, misses, judgement.sample.subject + ": " + describe_value(judgement.sample)});
  }
  std::ranges::stable_sort(chart.points, {}, &Point::low);
  if (chart.points.empty() || chart.points.front().low == chart.points.back().low) return {};
  chart.caption = fmt::format("{} values, from lowest to highest", chart.points.size());
  chart.points = thinned(chart.points);
  return chart;
}

Chart course_of(std::span<const Judged> trend) {
  Chart chart{"Each run and check, oldest first"};
  for (const Judged& judged : trend.last(std::min(trend.size(), kMostPoints))) {
    if (judged.bounds.empty()) continue;
    if (chart.points.empty()) chart.unit = judged.bounds.front().unit;
    const auto low = convert(judged.bounds.front(), chart.unit);
    const auto high = convert(judged.bounds.back(), chart.unit);
    if (low && high)
      chart.points.push_back(
          {*low, *high, judged.verdict != Verdict::pass, format_time(judged.time) + ": " + judged.measured});
  }
  return chart;
}

Markup in_words(std::span<const Judged> trend) {
  constexpr std::size_t kShown = 4;
  if (trend.size() < 2) return {};
  Markup lines;
  for (const Judged& judged : trend.last(std::min(trend.size(), kShown))) {
    lines += element("li", element("time", format_time(judged.time)) + " " +
                               report::Cell(name_of(judged.verdict), report::style_of(judged.verdict)) + " " +
                               shortened(judged.measured, 80) + (judged.by_check ? " (a check)" : ""));
  }
  return element("ul.latest.small", lines);
}

}  // namespace

Markup trends(const View& view, const PhasePlan& phase) {
  Markup all;
  for (const Criterion& criterion : phase.criteria()) {
    const auto* comparison = std::get_if<Comparison>(&criterion.test);
    if (comparison == nullptr || !view.state().phase(phase.id()).begun()) continue;
    const std::vector<Judged> trend = view.index.trend_of(phase.id(), criterion.id);
    const Markup figures = drawn(spread_of(judge_criterion(view.situation, phase, criterion)), *comparison) +
                           drawn(course_of(trend), *comparison) + in_words(trend);
    if (figures.empty()) continue;
    all += element("div", element("h3", Markup(criterion.id + " ") +
                                            report::Cell(describe_requirement(*comparison), report::Style::faint)) +
                              figures);
  }
  if (all.empty()) return all;
  return element("div.trends", all) +
         element("p.legend", "A dot or bar holds, a cross misses, and a dashed line is a limit.");
}

}  // namespace migrate::board
