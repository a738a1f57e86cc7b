#include "orchestrator/cli/terminal/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "orchestrator/cli/terminal/layout.hpp"

namespace migrate::cli {
namespace {

std::size_t live_lines = 0;
int first_output_error = 0;

// stdio remembers that a write failed, but not why.
void note_output_error() {
  if (first_output_error == 0 && std::ferror(stdout) != 0) first_output_error = errno == 0 ? EIO : errno;
}

void flush_output() {
  std::fflush(stdout);
  note_output_error();
}

std::FILE* stream_of(Output output) { return output == Output::standard ? stdout : stderr; }

bool is_terminal(std::FILE* stream) {
  const char* term = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && term != nullptr && std::string_view(term) != "dumb";
}

bool has_colour(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  return (no_colour == nullptr || *no_colour == '\0') && is_terminal(stream);
}

std::string_view colour_code(Style style) {
  switch (style) {
    case Style::strong:
      return "1";
    case Style::faint:
      return "2";
    case Style::good:
      return "32";
    case Style::warning:
      return "33";
    case Style::bad:
      return "1;31";
    case Style::plain:
      break;
  }
  return "0";
}

void put(std::FILE* stream, std::string_view bytes) {
  if (live_lines > 0) {
    std::fputs(fmt::format("\x1b[{}F\x1b[J", std::exchange(live_lines, 0)).c_str(), stdout);
  }
  if (stream != stdout) flush_output();
  std::fwrite(bytes.data(), 1, bytes.size(), stream);
  note_output_error();
}

std::string painted(std::FILE* stream, std::string_view text, Style style) {
  if (style == Style::plain || !has_colour(stream)) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", colour_code(style), printable(text));
}

void print_row(const report::Row& row, const std::vector<std::size_t>& widths, std::size_t indent) {
  std::vector<std::vector<std::string>> cells;
  std::size_t height = 0;
  for (std::size_t column = 0; column < row.size(); ++column) {
    cells.push_back(wrap(row[column].text, std::max<std::size_t>(widths[column], 1)));
    height = std::max(height, cells.back().size());
  }
  for (std::size_t line = 0; line < height; ++line) {
    std::string out;
    std::size_t padding = indent;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string text = line < cells[column].size() ? cells[column][line] : "";
      if (!text.empty()) out += std::string(std::exchange(padding, 0), ' ') + painted(stdout, text, row[column].style);
      padding += widths[column] - width_of(text) + kColumnGap;
    }
    put(stdout, out + "\n");
  }
}

}  // namespace

void print(std::string_view text, Style style) { put(stdout, painted(stdout, text, style)); }

void print_line(std::string_view text, Style style) { put(stdout, painted(stdout, text, style) + "\n"); }

void print_wrapped(std::string_view text, std::size_t indent, Style style) {
  print_table({{}, {{{std::string(text), style}}}}, indent);
}

void print_table(const Table& table, std::size_t indent) {
  std::vector<report::Row> rows;
  if (!table.header.empty()) {
    rows.emplace_back();
    for (const auto& title : table.header) rows.back().emplace_back(title, Style::faint);
  }
  append(rows, table.rows);
  const auto widths = column_widths(rows, screen_width() - std::min(indent, screen_width()));
  for (const auto& row : rows) print_row(row, widths, indent);
}

void print_json(const Value& value) { put(stdout, to_json(value) + "\n"); }

void print_warning(std::string_view text) {
  put(stderr, fmt::format("{} {}\n", painted(stderr, "warning:", Style::warning), printable(text)));
}

void print_labelled(Output to, std::string_view label, Style style, std::string_view text) {
  std::FILE* stream = stream_of(to);
  const std::size_t room = is_terminal(stream) ? screen_width() - label.size() - 1 : kUnlimited;
  std::string body;
  for (const auto& line : wrap(text, room)) body += (body.empty() ? " " : "\n  ") + line;
  put(stream, painted(stream, label, style) + body + "\n");
}

void print_commands(Output to, const std::vector<std::string>& commands) {
  std::FILE* stream = stream_of(to);
  std::string_view lead = "next: ";
  for (const auto& command : commands) {
    put(stream, fmt::format("{}{}\n", std::exchange(lead, "      "), painted(stream, command, Style::strong)));
  }
}

std::optional<std::string> output_error() {
  flush_output();
  if (first_output_error == 0 || first_output_error == EPIPE) return std::nullopt;
  return std::strerror(first_output_error);
}

bool on_terminal() { return is_terminal(stdout); }

std::size_t screen_width() {
  winsize size{};
  if (!on_terminal() || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return kUnlimited;
  return std::max<std::size_t>(size.ws_col, 40);
}

void clear_screen() { put(stdout, "\x1b[H\x1b[2J"); }

void show_live(const std::vector<report::Row>& lines) {
  if (on_terminal()) {
    std::string out;
    for (const auto& line : lines) {
      // A wrapped line would throw off the count of lines to erase.
      std::size_t room = screen_width() - 1;
      for (const auto& cell : line) {
        const std::string text = wrap(cell.text, kUnlimited).front();
        const std::string_view shown = std::string_view(text).substr(0, bytes_within(text, room));
        out += painted(stdout, shown, cell.style);
        room -= width_of(shown);
      }
      out += '\n';
    }
    put(stdout, out);
    live_lines = lines.size();
  }
  flush_output();
}

}  // namespace migrate::cli
