#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate {

// A table as a spreadsheet saves it: with commas, semicolons, tabs or pipes, a title row, and empty rows.
struct CsvTable {
  using Names = std::vector<std::string>;  // the names that one column may go by

  struct Row {
    int line = 0;                    // counted from 1
    std::vector<std::string> cells;  // trimmed, one for each column
  };

  Names header;  // as column_name() gives them
  std::vector<Row> rows;
  char delimiter = ',';

  std::optional<std::size_t> column(const Names& names) const;  // the first of the names that is in the header
  // Takes a decimal comma too. "1,500" is an error unless the table's semicolons show it to be one.
  Result<double> number(std::string_view cell) const;
};

// "1.250,5", "1,250.5" and "1 250,5" are all "1250.5". Nothing unless the cell has both kinds of mark.
std::optional<std::string> without_thousands_marks(std::string_view cell);

// "Switch Port" and "switch-port" are both "switch_port".
std::string column_name(std::string_view heading);

// The header is the first row that has every required column. An error starts with "line N: " where it has a line.
Result<CsvTable> read_csv(std::string_view text, const std::vector<CsvTable::Names>& required);

}  // namespace migrate
