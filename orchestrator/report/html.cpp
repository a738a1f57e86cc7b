#include "orchestrator/report/html.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"
#include "orchestrator/report/report.css.hpp"

namespace migrate::report {
namespace {

std::string element(std::string_view tag, const Cell& cell) {
  // A short value, such as a time or a verdict, reads badly once it is broken.
  const bool whole = cell.text.size() <= 22 && tag == "td";
  return fmt::format(R"(<{0} class="{1}{2}">{3}</{0}>)", tag, class_of(cell.style), whole ? " whole" : "",
                     escaped(cell.text));
}

std::string cells_of(const Row& row) {
  std::string html;
  for (const Cell& cell : row) html += element("td", cell);
  return html;
}

std::string head_of(const std::vector<std::string>& header, std::string_view more = {}) {
  std::string html = "<thead><tr>";
  for (const auto& name : header) html += "<th><span>" + escaped(name) + "</span></th>";
  return html.append(more) + "</tr></thead>\n";
}

std::string mark_of(const Cell& state) {
  const std::string_view sign = sign_of(state.text);
  if (sign.empty()) return escaped(state.text);
  return fmt::format(R"(<span class="mark {0}" role="img" aria-label="{1}" title="{1}">{2}</span>)",
                     class_of(state.style), state.text, sign);
}

std::string html_of(const Heading& heading) {
  return fmt::format("<h{0}>{1}{2}</h{0}>\n", heading.level, escaped(heading.text),
                     heading.badge.text.empty() ? "" : " " + element("small", heading.badge));
}

std::string html_of(const Paragraph& paragraph) { return element("p", paragraph.words) + "\n"; }

std::string html_of(const Banner& banner) {
  std::string html = fmt::format(R"(<div class="banner {}"><p><b>{}</b> {}</p><ul>)", class_of(banner.verdict.style),
                                 escaped(banner.verdict.text), escaped(banner.summary));
  for (const auto& point : banner.points) html += element("li", point);
  return html + "</ul></div>\n";
}

std::string html_of(const Facts& facts) {
  std::string html = "<dl>";
  for (const Row& row : facts.rows) html += element("dt", row.at(0)) + element("dd", row.at(1));
  return html + "</dl>\n";
}

std::string html_of(const Table& table) {
  std::string html = "<div class=\"wide\"><table>" + head_of(table.header);
  for (const Row& row : table.rows) html += "<tr>" + cells_of(row) + "</tr>\n";
  return html + "</table></div>\n";
}

std::string html_of(const Grid& grid) {
  std::string html = R"(<div class="wide"><table class="grid">)" + head_of(grid.table.header);
  std::set<std::string> seen;
  std::string legend;
  for (const Row& row : grid.table.rows) {
    html += "<tr>" + element("td", row.at(0)) + element("td", row.at(1));
    for (auto state = row.begin() + 2; state != row.end(); ++state) {
      html += "<td>" + mark_of(*state) + "</td>";
      if (!state->text.empty() && seen.insert(state->text).second)
        legend += mark_of(*state) + " " + escaped(state->text) + " ";
    }
    html += "</tr>\n";
  }
  return html + "</table></div><p class=\"legend\">" + legend + "</p>\n";
}

// Weeks of waiting and minutes of cutover must both be seen. So each stretch between two of the times at which a bar
// begins or ends gets a width that goes with the logarithm of its length.
std::map<Time, double> percent_at(const Timeline& timeline) {
  std::map<Time, double> places;
  for (const Timeline::Bars& bars : timeline.bars) {
    for (const auto& span : {bars.planned, bars.actual}) {
      if (span) places.insert({{span->start, 0}, {span->end, 0}});
    }
  }
  Time last_actual;
  for (const Timeline::Bars& bars : timeline.bars)
    last_actual = std::max(last_actual, bars.actual.value_or(Span{}).end);
  constexpr double kWeightOfPlans = 0.2;  // beyond all that has happened
  double width = 0;
  Time last = places.empty() ? Time{} : places.begin()->first;
  for (auto& [time, place] : places)
    place = width +=
        (time > last_actual ? kWeightOfPlans : 1) * std::log1p(seconds_in(time - std::exchange(last, time)));
  for (auto& [time, place] : places) place *= width > 0 ? 100 / width : 0;
  return places;
}

std::string html_of(const Timeline& timeline) {
  const std::map<Time, double> percent = percent_at(timeline);
  if (percent.empty()) return html_of(timeline.table);
  const auto bar = [&](const std::optional<Span>& span, std::string_view kind, int top) {
    constexpr double kNarrowest = 0.6;
    if (!span) return std::string();
    return fmt::format(R"(<rect class="{}" x="{:.2f}%" y="{}" width="{:.2f}%" height="7"/>)", kind,
                       percent.at(span->start), top,
                       std::max(kNarrowest, percent.at(span->end) - percent.at(span->start)));
  };
  std::string html = R"(<div class="wide"><table class="timeline">)" + head_of(timeline.table.header, "<th></th>");
  for (std::size_t index = 0; index < timeline.bars.size(); ++index) {
    const Timeline::Bars& bars = timeline.bars[index];
    html += fmt::format("<tr>{}<td class=\"bars\"><svg aria-hidden=\"true\">{}{}</svg></td></tr>\n",
                        cells_of(timeline.table.rows.at(index)), bar(bars.planned, "planned", 1),
                        bar(bars.actual, fmt::format("actual {}", class_of(bars.style)), 12));
  }
  return html + fmt::format(
                    "</table></div><p class=\"legend\">Outlined bars are planned and solid ones actual, from {} to "
                    "{}. Long stretches are drawn shorter than they were.</p>\n",
                    format_time(percent.begin()->first), format_time(percent.rbegin()->first));
}

// Sizes run along a scale of powers of two, and bandwidth up from zero.
class Axes {
 public:
  explicit Axes(const Plot& plot) {
    double highest = 0;
    for (const Plot::Series& series : plot.series) {
      first_ = std::min(first_, static_cast<int>(std::floor(std::log2(series.points.front().first))));
      last_ = std::max(last_, static_cast<int>(std::ceil(std::log2(series.points.back().first))));
      for (const auto& point : series.points) highest = std::max(highest, point.second);
    }
    last_ = std::max(last_, first_ + 1);
    highest = highest > 0 ? highest : 1;
    tick_ = std::pow(10, std::floor(std::log10(highest / kMostTicks)));
    for (const double factor : {2.0, 2.5, 2.0}) tick_ *= tick_ * kMostTicks < highest ? factor : 1;
    ticks_ = static_cast<int>(std::ceil(highest / tick_));
  }

  double x(double bytes) const { return kLeft + (kRight - kLeft) * (std::log2(bytes) - first_) / (last_ - first_); }
  double y(double rate) const { return kBottom - (kBottom - kTop) * std::max(rate, 0.0) / (tick_ * ticks_); }

  std::string svg() const {
    std::string svg = fmt::format(R"(<text x="{}" y="12" text-anchor="end">GB/s</text>)", kLeft - 8);
    for (int tick = 0; tick <= ticks_; ++tick) {
      svg += fmt::format(R"(<path class="rule" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{4:.1f}" text-anchor="end">)"
                         "{5:g}</text>",
                         kLeft, y(tick * tick_), kRight, kLeft - 8, y(tick * tick_) + 4, tick * tick_);
    }
    for (int power = std::min(last_, 63); power >= first_; power -= 1 + (last_ - first_) / 14) {
      svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x(std::exp2(power)), kBottom + 20,
                         format_bytes(std::uint64_t{1} << power));
    }
    return svg;
  }

 private:
  static constexpr double kLeft = 56, kRight = 870, kTop = 28, kBottom = 250, kMostTicks = 6;
  int first_ = 63;
  int last_ = 0;
  double tick_ = 1;
  int ticks_ = 1;
};

std::string html_of(const Plot& plot) {
  constexpr std::size_t kColours = 5;
  const Axes axes(plot);
  std::string svg = axes.svg();
  std::string legend;
  for (std::size_t index = 0; index < plot.series.size(); ++index) {
    const Plot::Series& series = plot.series[index];
    const std::string look = fmt::format("series s{}{}", index % kColours, series.baseline ? " baseline" : "");
    std::string line;
    std::string dots;
    for (const auto& [bytes, rate] : series.points) {
      const double x = axes.x(static_cast<double>(bytes));
      line += fmt::format("{:.1f},{:.1f} ", x, axes.y(rate));
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}: {} GB/s</title></circle>)", x,
                          axes.y(rate), format_bytes(bytes), format_number(rate));
    }
    svg += fmt::format("<g class=\"{}\"><polyline points=\"{}\"/>{}</g>\n", look, line, dots);
    legend += fmt::format(R"(<li><i class="{}"></i>{}: {} GB/s at {}</li>)", look, escaped(series.name),
                          format_number(series.points.back().second), format_bytes(series.points.back().first));
  }
  return fmt::format(R"(<figure><svg viewBox="0 0 900 280" role="img" aria-label="Bus bandwidth by message size">)"
                     "{}</svg><figcaption><ul>{}</ul></figcaption></figure>\n",
                     svg, legend);
}

std::string html_of(const BurnInPlot& plot) { return "<figure>" + steps::burn_in::svg_of(plot.traces) + "</figure>\n"; }

}  // namespace

std::string escaped(std::string_view text) {
  std::string html;
  for (const char byte : printable(text)) {
    if (byte == '&' || byte == '<' || byte == '>' || byte == '"' || byte == '\'') {
      html += fmt::format("&#{};", static_cast<int>(byte));
    } else {
      html += byte;
    }
  }
  return html;
}

std::string_view class_of(Style style) {
  constexpr std::array<std::string_view, 6> kNames{"plain", "strong", "faint", "good", "warning", "bad"};
  return kNames.at(static_cast<std::size_t>(style));
}

std::string_view sign_of(std::string_view host_state) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kMarks{{{"ok", "✓"},
                                                                                 {"failed", "✗"},
                                                                                 {"unknown", "?"},
                                                                                 {"unreachable", "!"},
                                                                                 {"running", "»"},
                                                                                 {"pending", "·"},
                                                                                 {"skipped", "–"},
                                                                                 {"excluded", "ø"},
                                                                                 {"undone", "«"}}};
  for (const auto& [word, sign] : kMarks) {
    if (word == host_state) return sign;
  }
  return {};
}

std::string to_html(const Block& block) {
  return std::visit([](const auto& held) { return html_of(held); }, block);
}

std::string to_html(const Document& document) {
  std::string html = fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{0}</title>
<style>
{1}</style></head><body>
<h1>{0}</h1>
)",
                                 escaped(document.title), embedded::orchestrator_report_report_css);
  for (const Block& block : document.blocks) html += to_html(block);
  return html + "</body></html>\n";
}

}  // namespace migrate::report
