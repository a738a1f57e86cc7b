#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A burn-in's course over time. It is kept as the metric `trace`, so that the report can draw it from the log.
namespace migrate::steps::burn_in {

struct Point {
  double at = 0;  // seconds
  double temperature = 0;
  double clock = 0;
  double power = 0;
  bool operator==(const Point&) const = default;
};

struct Trace {
  std::string name;
  std::vector<Point> points;  // never empty
};

struct Panel {
  const char* title;
  const char* unit;
  double Point::* field;
};
inline constexpr std::array<Panel, 3> kPanels{
    {{"Temperature", "C", &Point::temperature}, {"SM clock", "MHz", &Point::clock}, {"Power", "W", &Point::power}}};

std::string text_of(const std::vector<Point>& points);  // "SECONDS,C,MHZ,W ..."
std::optional<std::vector<Point>> read_points(std::string_view text);

// A whole picture, which needs no style sheet. The first trace is the one that the others are compared with.
std::string svg_of(const std::vector<Trace>& traces);

}  // namespace migrate::steps::burn_in
