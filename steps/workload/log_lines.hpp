#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A training log as lines, and a line as named numbers.
namespace migrate::steps::training {

struct Line {
  std::string text;  // without colours
  std::size_t offset = 0;
  bool ended = true;  // false for a last line that may still be being written
};
using Lines = std::vector<Line>;

// Each drawing of a progress bar is a line. Blank lines are left out.
Lines lines_of(std::string_view log);

// "lm loss: 2.1E+00", "grad_norm=nan" or "'loss': '2.5'".
struct Field {
  std::string name;  // in lower case, with spaces for underscores; it can begin with the words before the field
  double value = 0;  // may be NaN or infinite
  std::string unit;  // the word after the number, if any
};
using Fields = std::vector<Field>;

// Leaves out a number that may be cut off.
Fields fields_of(const Line& line);

// The first field whose name is `name`, or ends with those words; else null.
const Field* find_field(const Fields& fields, std::string_view name);
std::optional<double> value_of(const Fields& fields, std::string_view name);

}  // namespace migrate::steps::training
