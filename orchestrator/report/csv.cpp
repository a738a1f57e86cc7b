#include "orchestrator/report/csv.hpp"

#include "base/text.hpp"

namespace migrate::report {
namespace {

std::string csv_field(std::string_view raw) {
  std::string text = printable(raw);
  const std::string_view start = trim(text).substr(0, 1);
  if (!start.empty() && contains("=+-@", start)) text.insert(0, "'");
  if (text.find_first_of(",;\"\n\t") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char byte : text) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + "\"";
}

}  // namespace

std::string to_csv(const Table& table) {
  std::string text;
  const auto add = [&](const Row& row) {
    for (const Cell& cell : row) text += csv_field(cell.text) + (&cell == &row.back() ? "\n" : ",");
  };
  add({table.header.begin(), table.header.end()});
  for (const Row& row : table.rows) add(row);
  return text;
}

}  // namespace migrate::report
