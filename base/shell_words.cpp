#include "base/shell_words.hpp"

#include <utility>

#include "base/text.hpp"

namespace migrate {

std::optional<Names> shell_words(std::string_view line, Hash hash) {
  Names words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (quote == 0 && c == '#' && hash == Hash::starts_comment) break;
    if (quote == 0 && contains(" \t\r\n", line.substr(at, 1))) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes =
        c == '\\' && at + 1 < line.size() && (quote == 0 || (quote == '"' && contains("\"\\", line.substr(at + 1, 1))));
    if (escapes) {
      words.back() += line[++at];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return std::nullopt;
  return words;
}

}  // namespace migrate
