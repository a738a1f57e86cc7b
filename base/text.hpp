#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace migrate {

std::string_view trim(std::string_view text);
// Trimmed, and without the no-break spaces that spreadsheets and pasted text bring.
std::string with_plain_spaces(std::string_view text);
std::string to_lower(std::string_view text);
bool contains(std::string_view text, std::string_view part);
std::string replace_all(std::string text, std::string_view part, std::string_view with);  // `part` is not empty
std::vector<std::string_view> split(std::string_view text, char separator);               // keeps empty fields
std::vector<std::string_view> split_lines(std::string_view text);                         // without LF or CRLF
std::vector<std::string_view> split_words(std::string_view text);                         // at runs of white space
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string lines_below(const std::vector<std::string>& lines);  // each after a newline
std::string count_of(std::size_t count, std::string_view noun);  // "1 host", "2 hosts"

// The whole text must be one decimal number; "nan" and "inf" are not numbers.
std::optional<double> parse_number(std::string_view text);
std::optional<std::int64_t> parse_integer(std::string_view text);  // also 0x...
std::string format_number(double number);                          // shortest form that reads back; 8, not 8.0

bool is_utf8(std::string_view text);
// Safe for a terminal: control characters other than newline and tab, and invalid bytes, are spelled out as \xNN.
std::string printable(std::string_view text);
// Enough of a tool's words to quote in a message: trimmed, printable, and cut between characters.
std::string excerpt_of(std::string_view text, std::size_t most_bytes = 300);
// One word for a POSIX shell; quoted only where it has to be.
std::string shell_quote(std::string_view text);

// " Did you mean 'timeout'?", or empty when no candidate is close.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace migrate
