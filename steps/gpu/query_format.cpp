#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"

namespace migrate::steps {
namespace {

struct Column {
  std::string name;
  std::string unit;
  std::vector<Reading> cells;
};

Result<std::vector<Column>> read_header(std::string_view line) {
  static const Pattern heading(R"(\A([a-z][\w.]*)(?: \[([^\]]+)\])?\z)");
  std::vector<Column> columns;
  for (const auto cell : split(line, ',')) {
    const auto match = heading.search(trim(cell));
    if (!match) return Error{"expected a header (without one, set the option `columns`), and got: " + first_line(line)};
    columns.push_back({.name = std::string((*match)[1]), .unit = std::string((*match)[2])});
  }
  return columns;
}

Reading cell_reading(std::string_view cell, Column& column) {
  static const Pattern quantity(R"(\A(-?\d{1,15}(?:\.\d+)?)(?: (%|[A-Za-z]{1,3}))?\z)");
  static const Pattern identifier(R"(version|serial|inforom|compute_cap)");
  if (cell.empty() || cell == "N/A" || cell.starts_with('['))
    return Missing{"nvidia-smi gave '" + printable(cell) + "'"};
  const auto match = quantity.search(cell);
  if (!match || identifier.found_in(column.name)) return std::string(cell);
  if (column.unit.empty()) column.unit = (*match)[2];
  return or_missing(parse_number((*match)[1]));
}

Result<std::vector<Column>> read_table(std::string_view output, const std::string& given_header) {
  const auto lines = split_lines(trim(output));
  if (lines.empty()) return Error{"nvidia-smi printed nothing"};
  const auto header = given_header.empty() ? lines.front() : std::string_view(given_header);
  auto columns = read_header(header);
  if (!columns) return columns;
  for (const auto line : lines) {
    if (line == header || trim(line).empty()) continue;
    const auto cells = split(line, ',');
    if (cells.size() != columns->size())
      return Error{fmt::format("a row has {} for {}: {}", count_of(cells.size(), "cell"),
                               count_of(columns->size(), "column"), first_line(line))};
    for (std::size_t i = 0; i < cells.size(); ++i)
      (*columns)[i].cells.push_back(cell_reading(trim(cells[i]), (*columns)[i]));
  }
  if (columns->front().cells.empty()) return Error{"there is a header and no row"};
  return columns;
}

// Each GPU's last row. Without an index, each row is taken for the next GPU.
std::map<std::string, std::size_t> last_rows(const std::vector<Column>& columns) {
  const auto index = std::ranges::find(columns, "index", &Column::name);
  std::map<std::string, std::size_t> rows;
  for (std::size_t row = 0; row < columns.front().cells.size(); ++row) {
    const auto* number = index == columns.end() ? nullptr : std::get_if<double>(&index->cells[row]);
    rows["gpu" + (number != nullptr ? format_number(*number) : std::to_string(row))] = row;
  }
  return rows;
}

// Only where every row has a number, since the unread one could be the worst.
void add_summary(const Column& column, std::vector<Measurement>& measurements) {
  std::vector<double> numbers;
  for (const auto& cell : column.cells)
    if (const auto* number = std::get_if<double>(&cell)) numbers.push_back(*number);
  if (numbers.size() != column.cells.size()) return;
  const double mean = std::accumulate(numbers.begin(), numbers.end(), 0.0) / static_cast<double>(numbers.size());
  measurements.push_back({.metric = column.name + ".min", .value = std::ranges::min(numbers), .unit = column.unit});
  measurements.push_back({.metric = column.name + ".max", .value = std::ranges::max(numbers), .unit = column.unit});
  measurements.push_back({.metric = column.name + ".mean", .value = mean, .unit = column.unit});
}

Result<std::vector<Measurement>> read(std::string_view output, const Value& options) {
  const auto columns = read_table(output, options["columns"].text());
  if (!columns) return columns.error();
  const auto gpus = last_rows(*columns);
  std::vector<Measurement> measurements{{.metric = "rows", .value = static_cast<double>(columns->front().cells.size())},
                                        {.metric = "gpus", .value = static_cast<double>(gpus.size())}};
  std::set<std::string> seen{"index"};
  for (const auto& column : *columns) {
    if (!seen.insert(column.name).second) continue;
    add_summary(column, measurements);
    for (const auto& [gpu, row] : gpus)
      measurements.push_back({.metric = column.name, .subject = gpu, .value = column.cells[row], .unit = column.unit});
  }
  return measurements;
}

}  // namespace

Format gpu_query_format() {
  return {.name = "nvidia-smi-csv",
          .summary =
              "`nvidia-smi --query-gpu=... --format=csv`: rows, gpus, each GPU's last value of each column, "
              "and COLUMN.min, .max and .mean over all rows",
          .options = {"columns"},
          .read = read};
}

}  // namespace migrate::steps
