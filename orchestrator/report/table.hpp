#pragma once

#include <string>
#include <utility>
#include <vector>

namespace migrate::report {

enum class Style { plain, strong, faint, good, warning, bad };

struct Cell {
  Cell(std::string words, Style look = Style::plain) : text(std::move(words)), style(look) {}
  Cell(const char* words, Style look = Style::plain) : text(words), style(look) {}

  std::string text;
  Style style;
};

using Row = std::vector<Cell>;

// Plain text in rows, for any medium. Whoever writes it out escapes it.
struct Table {
  std::vector<std::string> header;  // may be empty
  std::vector<Row> rows;
};

}  // namespace migrate::report
