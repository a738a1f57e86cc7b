#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "orchestrator/cli/command.hpp"
#include "orchestrator/report/table.hpp"
#include "runbooks/syntax/value.hpp"

// Everything that reaches the operator's screen passes through here, so that no host's output can act on it.
namespace migrate::cli {

using report::Style;
using report::Table;

void print(std::string_view text, Style style = Style::plain);
void print_line(std::string_view text = {}, Style style = Style::plain);
void print_wrapped(std::string_view text, std::size_t indent, Style style = Style::plain);
// Aligned columns. On a terminal the widest columns wrap to fit.
void print_table(const Table& table, std::size_t indent = 0);
void print_json(const Value& value);
void print_warning(std::string_view text);  // to stderr

enum class Stream {
  out,
  by_gravity,  // stderr, unless all is well or only waits for people
};

// The obstacles, then the commands to run next.
void print_obstacles(const std::vector<Obstacle>& obstacles, Stream to = Stream::by_gravity);
// Adds "exit", "obstacles" and "next" to a JSON answer.
Value with_obstacles(Value answer, const std::vector<Obstacle>& obstacles);

// Shows how a command ended, as JSON or text, and gives its exit code.
Exit answer(const Invocation& invocation, Value json, const std::vector<Obstacle>& obstacles);

// Options such as "-C DIR" that each suggested command needs in order to work as printed.
void set_suggestion_options(std::string options);

bool on_terminal();  // whether standard output is one that can be redrawn
std::size_t screen_width();
void clear_screen();
// Replaces the lines of the call before, below all else that was printed. Does nothing when piped.
void show_live(const std::vector<report::Row>& lines);

}  // namespace migrate::cli
