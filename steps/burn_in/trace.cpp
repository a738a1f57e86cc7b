#include "steps/burn_in/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "steps/burn_in/record.hpp"

namespace migrate::steps::burn_in {
namespace {

constexpr double kLeft = 56, kRight = 640, kPanelHeight = 150, kTitleHeight = 30, kLegendLine = 20;
constexpr int kTimeTicks = 4;
constexpr std::array kColours{"#5d6877", "#b3211a", "#0b66c3", "#c75b00", "#00866b", "#9c3f96"};

std::string escaped(std::string_view text) {
  std::string xml;
  for (const char byte : printable(text))
    xml += contains("&<>\"'", {&byte, 1}) ? fmt::format("&#{};", static_cast<int>(byte)) : std::string(1, byte);
  return xml;
}

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, escaped(text));
}

// The reference is a broad band, so that the lines that agree with it leave it visible.
std::string stroke_of(std::size_t index) {
  if (index == 0) return fmt::format(R"(stroke="{}" stroke-width="8" stroke-opacity=".3")", kColours[0]);
  return fmt::format(R"(stroke="{}" stroke-width="2"{})", kColours.at(1 + (index - 1) % (kColours.size() - 1)),
                     index < kColours.size() ? "" : R"( stroke-dasharray="5 4")");
}

std::string panel_of(const std::vector<Trace>& traces, const Panel& panel, double top, double seconds) {
  double low = HUGE_VAL;
  double high = 0;
  for (const Trace& trace : traces) {
    const auto [least, most] = std::ranges::minmax(trace.points, {}, panel.field);
    low = std::min(low, least.*panel.field);
    high = std::max(high, most.*panel.field);
  }
  const double step = high > 200 ? 100 : 10;
  low = step * std::floor(low * 0.97 / step);
  high = step * (std::floor(high / step) + 1);
  const double bottom = top + kPanelHeight - 10;
  const auto y = [&](double value) { return bottom - (bottom - top - kTitleHeight) * (value - low) / (high - low); };
  std::string svg = label(kLeft, top + kTitleHeight - 10, "start", fmt::format("{}, {}", panel.title, panel.unit));
  for (const double value : {low, (low + high) / 2, high}) {
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#d9dee5"/>)", kLeft, y(value), kRight);
    svg += label(kLeft - 8, y(value) + 4, "end", format_number(value));
  }
  for (std::size_t index = 0; index < traces.size(); ++index) {
    svg += fmt::format(R"(<polyline fill="none" {} points=")", stroke_of(index));
    for (const Point& point : traces[index].points)
      svg += fmt::format("{:.1f},{:.1f} ", kLeft + (kRight - kLeft) * point.at / seconds, y(point.*panel.field));
    svg += "\"/>\n";
  }
  return svg;
}

}  // namespace

std::string text_of(const std::vector<Point>& points) {
  Names words;
  for (const Point& point : points)
    words.push_back(fmt::format("{:.1f},{:.1f},{:.0f},{:.0f}", point.at, point.temperature, point.clock, point.power));
  return join(words, " ");
}

std::optional<std::vector<Point>> read_points(std::string_view text) {
  std::vector<Point> points;
  for (const auto word : split_words(text)) {
    std::vector<double> cells;
    for (const auto cell : split(word, ',')) cells.push_back(parse_number(cell).value_or(-1));
    if (cells.size() != 4 || std::ranges::min(cells) < 0 || std::ranges::max(cells) > 1e9) return std::nullopt;
    points.push_back({cells[0], cells[1], cells[2], cells[3]});
  }
  return points.empty() ? std::nullopt : std::optional(points);
}

std::string svg_of(const std::vector<Trace>& traces) {
  double seconds = 1;
  for (const Trace& trace : traces) seconds = std::max(seconds, trace.points.back().at);
  std::string svg;
  double top = 0;
  for (const Panel& panel : kPanels) svg += panel_of(traces, panel, std::exchange(top, top + kPanelHeight), seconds);
  for (int tick = 0; tick <= kTimeTicks; ++tick) {
    svg += label(kLeft + (kRight - kLeft) * tick / kTimeTicks, top + 10, "middle",
                 tick == 0 ? "0" : format_duration(duration_of(seconds * tick / kTimeTicks)));
  }
  for (std::size_t index = 0; index < traces.size(); ++index) {
    const double y = kTitleHeight + kLegendLine * static_cast<double>(index);
    svg += fmt::format(R"(<path d="M{} {}h24" {}/>)", kRight + 20, y, stroke_of(index));
    svg += label(kRight + 52, y + 4, "start", traces[index].name);
  }
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {}" role="img" )"
                     R"(aria-label="Temperature, clock and power over the burn-in" font-family="sans-serif" )"
                     R"(font-size="11" fill="#5d6877">)"
                     "\n{}</svg>\n",
                     top + 20, svg);
}

}  // namespace migrate::steps::burn_in
