#include "steps/workload/log_lines.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "steps/common/rank_labels.hpp"

namespace migrate::steps::training {
namespace {

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_character(char c) { return is_letter(c) || is_digit(c) || contains(" _()/.-", {&c, 1}); }

void skip_any_of(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

std::string name_at_end_of(std::string_view text) {
  if (text.ends_with('\'') || text.ends_with('"')) text.remove_suffix(1);
  const auto start = std::find_if_not(text.rbegin(), text.rend(), is_name_character).base();
  std::string name = to_lower(trim({start, text.end()}));
  std::ranges::replace(name, '_', ' ');
  return name;
}

// torchtitan writes 3,528.
bool starts_with_thousands(std::string_view text) {
  return text.size() >= 4 && text[0] == ',' && std::ranges::all_of(text.substr(1, 3), is_digit) &&
         (text.size() == 4 || !is_digit(text[4]));
}

// Takes the number off the start of `text`, if there is one.
std::optional<double> take_number(std::string_view& text) {
  std::string_view rest = text;
  skip_any_of(rest, " '\"+");
  if (constexpr std::string_view kTensor = "tensor("; rest.starts_with(kTensor)) rest.remove_prefix(kTensor.size());
  double number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error != std::errc()) return std::nullopt;
  rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
  const bool is_word = !std::isfinite(number) && !rest.empty() && is_letter(rest.front());  // "INFO", "nanotron"
  if (is_word) return std::nullopt;
  for (; starts_with_thousands(rest); rest.remove_prefix(4))
    number = number * 1000 + parse_number(rest.substr(1, 3)).value_or(0);
  // Nanotron writes 4.71K.
  if ((rest.starts_with('K') || rest.starts_with('M')) && (rest.size() == 1 || !is_letter(rest[1]))) {
    number *= rest.front() == 'K' ? 1e3 : 1e6;
    rest.remove_prefix(1);
  }
  text = rest;
  return number;
}

std::string word_at_start_of(std::string_view text) {
  skip_any_of(text, " ");
  return to_lower({text.begin(), std::ranges::find_if_not(text, is_letter)});
}

}  // namespace

Lines lines_of(std::string_view log) {
  Lines lines;
  for (std::size_t start = 0; start < log.size();) {
    const auto end = std::min(log.find_first_of("\r\n", start), log.size());
    const auto text = log.substr(start, end - start);
    if (!trim(text).empty()) lines.push_back({without_colours(text), start, end < log.size()});
    start = end + 1;
  }
  return lines;
}

Fields fields_of(const Line& line) {
  std::string_view rest = line.text;
  if (!line.ended) rest = rest.substr(0, rest.find_last_of(" |]}") + 1);
  Fields fields;
  for (auto sign = rest.find_first_of(":="); sign != std::string_view::npos; sign = rest.find_first_of(":=")) {
    const auto before = rest.substr(0, sign);
    rest.remove_prefix(sign + 1);
    if (const auto number = take_number(rest))
      fields.push_back({name_at_end_of(before), *number, word_at_start_of(rest)});
  }
  return fields;
}

const Field* find_field(const Fields& fields, std::string_view name) {
  const auto found = std::ranges::find_if(fields, [&](const Field& field) {
    const std::string& whole = field.name;
    return whole.ends_with(name) && (whole.size() == name.size() || whole[whole.size() - name.size() - 1] == ' ');
  });
  return found == fields.end() ? nullptr : &*found;
}

std::optional<double> value_of(const Fields& fields, std::string_view name) {
  const Field* field = find_field(fields, name);
  return field == nullptr ? std::nullopt : std::optional(field->value);
}

}  // namespace migrate::steps::training
