#include "orchestrator/report/markdown.hpp"

#include <fmt/core.h>

#include <cctype>
#include <map>

#include "base/text.hpp"

namespace migrate::report {
namespace {

bool is_alphanumeric(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0; }

// Only what could act is escaped, so that gpu[01-04] and exit_code can be read in the source too.
bool could_be_markup(std::string_view text, std::size_t at) {
  const char byte = text[at];
  const char before = at == 0 ? ' ' : text[at - 1];
  const char after = at + 1 == text.size() ? ' ' : text[at + 1];
  if (contains("\\`*|~#$", {&byte, 1})) return true;
  if (byte == '_') return !is_alphanumeric(before) || !is_alphanumeric(after);
  if (byte == '(' || byte == ':') return before == ']';
  if (byte == '.' || byte == ')') return after == ' ' && text.find_first_not_of("0123456789") == at;
  return at == 0 && contains("-+=[", {&byte, 1});
}

std::string escaped(std::string_view raw) {
  const std::string text = printable(trim(raw));
  std::string markdown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '\n':
        markdown += "<br>";
        break;
      case '\t':
        markdown += ' ';
        break;
      case '<':
        markdown += "&lt;";
        break;
      case '>':
        markdown += "&gt;";
        break;
      case '&':
        markdown += "&amp;";
        break;
      default:
        if (could_be_markup(text, at)) markdown += '\\';
        markdown += text[at];
    }
  }
  return markdown;
}

std::string styled(const Cell& cell) {
  const std::string text = escaped(cell.text);
  const bool stands_out = cell.style == Style::bad || cell.style == Style::strong;
  return stands_out && !text.empty() ? "**" + text + "**" : text;
}

std::string markdown_of(const Heading& heading) {
  return fmt::format("{} {}{}\n", std::string(static_cast<std::size_t>(heading.level), '#'), escaped(heading.text),
                     heading.badge.text.empty() ? "" : " — " + escaped(heading.badge.text));
}

std::string markdown_of(const Paragraph& paragraph) { return styled(paragraph.words) + "\n"; }

std::string markdown_of(const Banner& banner) {
  std::string text = fmt::format("> **{}** {}\n", escaped(banner.verdict.text), escaped(banner.summary));
  if (!banner.points.empty()) text += ">\n";
  for (const auto& point : banner.points) text += "> - " + escaped(point) + "\n";
  return text;
}

std::string markdown_of(const Facts& facts) {
  std::string text;
  for (const Row& row : facts.rows) text += fmt::format("- {}: {}\n", styled(row.at(0)), styled(row.at(1)));
  return text;
}

std::string markdown_of(const Table& table) {
  std::string text = "|";
  std::string rule = "|";
  for (const auto& name : table.header) {
    text += " " + escaped(name) + " |";
    rule += "---|";
  }
  text += "\n" + rule + "\n";
  for (const Row& row : table.rows) {
    for (const Cell& cell : row) text += "| " + styled(cell) + " ";
    text += "|\n";
  }
  return text;
}

std::string markdown_of(const Grid& grid) { return markdown_of(grid.table); }
std::string markdown_of(const Timeline& timeline) { return markdown_of(timeline.table); }

std::string markdown_of(const Plot& plot) {
  Table table{{"Message size"}};
  std::map<std::uint64_t, Row> rows;
  for (const Plot::Series& series : plot.series) {
    for (const auto& [bytes, rate] : series.points) {
      Row& row = rows.try_emplace(bytes, plot.series.size() + 1, Cell("")).first->second;
      row.front() = format_bytes(bytes);
      row[table.header.size()] = format_number(rate);
    }
    table.header.push_back(series.name + ", GB/s");
  }
  for (auto& [bytes, row] : rows) table.rows.push_back(std::move(row));
  return markdown_of(table);
}

// Each line of the plot, at the end of each quarter of its time.
std::string markdown_of(const BurnInPlot& plot) {
  constexpr std::size_t kQuarters = 4;
  Table table{{"Under load", "At the start", "After a quarter", "Half way", "After three quarters", "At the end"}};
  for (const steps::burn_in::Trace& trace : plot.traces) {
    Row& row = table.rows.emplace_back(Row{trace.name});
    for (std::size_t quarter = 0; quarter <= kQuarters; ++quarter) {
      const auto& point = trace.points[(trace.points.size() - 1) * quarter / kQuarters];
      row.emplace_back(fmt::format("{:.0f} C, {:.0f} MHz, {:.0f} W", point.temperature, point.clock, point.power));
    }
  }
  return markdown_of(table);
}

}  // namespace

std::string to_markdown(const Document& document) {
  std::string text = "# " + escaped(document.title) + "\n";
  for (const Block& block : document.blocks)
    text += "\n" + std::visit([](const auto& held) { return markdown_of(held); }, block);
  return text;
}

}  // namespace migrate::report
