#include "orchestrator/cli/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "runbooks/syntax/lists.hpp"
#include "runbooks/syntax/text.hpp"

namespace migrate::cli {
namespace {

constexpr std::size_t kUnlimited = 100000;
constexpr std::size_t kColumnGap = 2;
constexpr std::size_t kNarrowestColumn = 14;

std::size_t live_lines = 0;
std::string suggestion_options;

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
  if (stream != stdout) std::fflush(stdout);
  std::fwrite(bytes.data(), 1, bytes.size(), stream);
}

std::string painted(std::FILE* stream, std::string_view text, Style style) {
  if (style == Style::plain || !has_colour(stream)) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", colour_code(style), printable(text));
}

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

// The bytes that make up the first `width` characters.
std::size_t bytes_within(std::string_view text, std::size_t width) {
  std::size_t end = 0;
  for (std::size_t seen = 0; end < text.size(); ++end) {
    if (starts_character(text[end]) && seen++ == width) break;
  }
  return end;
}

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  const std::string safe = printable(text);
  for (std::string_view line : split(safe, '\n')) {
    while (width_of(line) > width) {
      const std::size_t fits = bytes_within(line, width);
      const std::size_t space = line.rfind(' ', fits);
      const bool at_space = space != std::string_view::npos && space > fits / 3;
      lines.emplace_back(line.substr(0, at_space ? space : fits));
      line.remove_prefix(at_space ? space + 1 : fits);
    }
    lines.emplace_back(line);
  }
  return lines;
}

std::vector<std::size_t> column_widths(const std::vector<report::Row>& rows, std::size_t room) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      for (const auto& line : wrap(row[column].text, kUnlimited)) {
        widths[column] = std::max(widths[column], width_of(line));
      }
    }
  }
  while (!widths.empty() && std::accumulate(widths.begin(), widths.end(), kColumnGap * (widths.size() - 1)) > room) {
    std::size_t& widest = *std::ranges::max_element(widths);
    if (widest <= kNarrowestColumn) break;
    --widest;
  }
  return widths;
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

std::vector<std::string> next_commands(std::vector<Obstacle> obstacles) {
  constexpr std::string_view kProgram = "migrate ";
  const Exit exit = gravest(obstacles);
  std::ranges::stable_partition(obstacles, [&](const Obstacle& obstacle) { return obstacle.exit == exit; });
  std::vector<std::string> commands;
  for (const Obstacle& obstacle : obstacles) {
    for (const std::string_view line : split_lines(obstacle.next)) {
      std::string command(line);
      if (command.starts_with(kProgram)) command.insert(kProgram.size(), suggestion_options);
      if (!has(commands, command)) commands.push_back(command);
    }
  }
  return commands;
}

std::string_view label_of(Exit exit) {
  switch (exit) {
    case Exit::failed:
      return "failed";
    case Exit::blocked:
      return "blocked";
    case Exit::unknown:
      return "unknown";
    case Exit::waiting:
      return "waiting";
    case Exit::interrupted:
      return "interrupted";
    case Exit::ok:
      return "note";
    case Exit::usage:
    case Exit::state:
      break;
  }
  return "error";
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

void print_obstacles(const std::vector<Obstacle>& obstacles, Stream to) {
  const Exit exit = gravest(obstacles);
  std::FILE* stream = to == Stream::out || exit == Exit::waiting || exit == Exit::ok ? stdout : stderr;
  for (const Obstacle& obstacle : obstacles) {
    if (obstacle.message.empty()) continue;
    const bool calm = obstacle.exit == Exit::waiting || obstacle.exit == Exit::ok;
    const std::string label = fmt::format("{}:", label_of(obstacle.exit));
    std::string body;
    for (const std::string_view line : split(obstacle.message, '\n')) {
      const std::size_t room = is_terminal(stream) ? screen_width() - label.size() - 1 : kUnlimited;
      for (const auto& part : wrap(line, room)) body += (body.empty() ? " " : "\n  ") + part;
    }
    put(stream, painted(stream, label, calm ? Style::warning : Style::bad) + body + "\n");
  }
  std::string_view lead = "next: ";
  for (const auto& command : next_commands(obstacles)) {
    put(stream, fmt::format("{}{}\n", std::exchange(lead, "      "), painted(stream, command, Style::strong)));
  }
}

Value with_obstacles(Value answer, const std::vector<Obstacle>& obstacles) {
  Value::List listed;
  for (const Obstacle& obstacle : obstacles) {
    if (obstacle.message.empty()) continue;
    listed.emplace_back(Value::Map{{"kind", label_of(obstacle.exit)}, {"message", obstacle.message}});
  }
  answer.set("exit", static_cast<int>(gravest(obstacles)));
  answer.set("obstacles", listed);
  answer.set("next", Value::list_of(next_commands(obstacles)));
  return answer;
}

Exit answer(const Invocation& invocation, Value json, const std::vector<Obstacle>& obstacles) {
  if (invocation.json) {
    print_json(with_obstacles(std::move(json), obstacles));
  } else {
    print_obstacles(obstacles);
  }
  return gravest(obstacles);
}

void set_suggestion_options(std::string options) { suggestion_options = std::move(options); }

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
  std::fflush(stdout);
}

}  // namespace migrate::cli
