#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"
#include "orchestrator/report/table.hpp"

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

enum class Output { standard, error };

// "blocked: text", with further lines indented.
void print_labelled(Output to, std::string_view label, Style style, std::string_view text);
// Never wrapped, so that they can be copied.
void print_commands(Output to, const std::vector<std::string>& commands);

// Flushes standard output, and says why some of it was lost, if so. A reader that has gone away is no loss.
std::optional<std::string> output_error();

bool on_terminal();  // whether standard output is one that can be redrawn
std::size_t screen_width();
void clear_screen();
// Replaces the lines of the call before, below all else that was printed. Does nothing when piped.
void show_live(const std::vector<report::Row>& lines);

}  // namespace migrate::cli
