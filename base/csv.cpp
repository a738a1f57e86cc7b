#include "base/csv.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate {
namespace {

constexpr int kMaxTitleLines = 50;
constexpr std::size_t kMaxCells = 2'000'000;

// Reads one row at a time; a quoted cell may hold delimiters, line ends and doubled quotes.
class RowReader {
 public:
  RowReader(std::string_view text, char delimiter) : rest_(text), ends_{delimiter, '\n'} {}

  bool done() const { return rest_.empty(); }

  Result<CsvTable::Row> next() {
    CsvTable::Row row{.line = line_};
    for (bool more = true; more;) {
      std::string cell;
      rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
      if (rest_.starts_with('"') && !take_quoted(cell)) {
        return Error{fmt::format("line {}: a quote is never closed", row.line)};
      }
      const std::size_t end = std::min(rest_.find_first_of(ends_), rest_.size());
      row.cells.emplace_back(trim(cell.append(rest_.substr(0, end))));
      more = end < rest_.size() && rest_[end] != '\n';
      rest_.remove_prefix(std::min(end + 1, rest_.size()));
      if (row.cells.size() > kMaxCells) return Error{fmt::format("line {}: too many cells", row.line)};
    }
    ++line_;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    return row;
  }

 private:
  bool take_quoted(std::string& cell) {
    while (true) {
      const std::size_t close = rest_.find('"', 1);
      if (close == std::string_view::npos) return false;
      cell += rest_.substr(1, close - 1);
      rest_.remove_prefix(close + 1);
      if (!rest_.starts_with('"')) break;
      cell += '"';
    }
    line_ += static_cast<int>(std::count(cell.begin(), cell.end(), '\n'));
    return true;
  }

  std::string_view rest_;
  std::string ends_;
  int line_ = 1;
};

Result<CsvTable> read_rows(RowReader reader, CsvTable table) {
  for (const std::string& name : table.header) {
    if (!name.empty() && std::count(table.header.begin(), table.header.end(), name) > 1) {
      return Error{fmt::format("the header has two columns named '{}'", name)};
    }
  }
  while (!reader.done()) {
    Result<CsvTable::Row> row = reader.next();
    if (!row) return row.error();
    if (row->cells.empty() || row->cells[0].starts_with("# ")) continue;
    if (row->cells.size() > table.header.size()) {
      return Error{fmt::format("line {}: {} cells under a header of {}; quote a cell that holds '{}'", row->line,
                               row->cells.size(), table.header.size(), table.delimiter)};
    }
    row->cells.resize(table.header.size());
    table.rows.push_back(std::move(*row));
    if (table.rows.size() * table.header.size() > kMaxCells) return Error{fmt::format("more than {} cells", kMaxCells)};
  }
  return table;
}

}  // namespace

std::optional<std::string> without_thousands_marks(std::string_view cell) {
  static const Pattern grouped(
      R"(\A(-?[1-9]\d{0,2}(?:(?:\.\d{3})+,|(?:,\d{3})+\.|(?:[ '\x{a0}\x{202f}\x{2019}]\d{3})+[.,]))(\d+)\z)");
  static const Pattern mark(R"([^-\d])");
  const auto parts = grouped.search(cell);
  if (!parts) return std::nullopt;
  return fmt::format("{}.{}", mark.erased_from((*parts)[1]), (*parts)[2]);
}

std::string column_name(std::string_view heading) {
  std::string name = to_lower(heading);
  std::replace_if(name.begin(), name.end(), [](char c) { return c == '-' || c == '_'; }, ' ');
  const std::vector<std::string_view> words = split_words(name);
  return join({words.begin(), words.end()}, "_");
}

std::optional<std::size_t> CsvTable::column(const Names& names) const {
  for (const std::string& name : names) {
    const auto found = std::find(header.begin(), header.end(), column_name(name));
    if (found != header.end()) return static_cast<std::size_t>(found - header.begin());
  }
  return std::nullopt;
}

Result<double> CsvTable::number(std::string_view cell) const {
  const std::optional<std::string> ungrouped = without_thousands_marks(cell);
  std::string text = ungrouped.value_or(std::string(cell));
  const std::size_t mark = text.find_first_of(",.");
  // Three digits after the mark that this table does not use for decimals could be thousands.
  if (!ungrouped && mark != std::string::npos && text.size() - mark == 4 && !text.starts_with('0') &&
      text[mark] == (delimiter == ';' ? '.' : ',')) {
    return Error{fmt::format("'{}' could be a decimal or thousands; write it without a thousands separator", cell)};
  }
  if (mark != std::string::npos) text[mark] = '.';
  if (const auto value = parse_number(text)) return *value;
  return Error{fmt::format("'{}' is not a number", cell)};
}

Result<CsvTable> read_csv(std::string_view text, const std::vector<CsvTable::Names>& required) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::optional<std::pair<RowReader, CsvTable>> widest;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    RowReader reader(text, delimiter);
    while (!reader.done()) {
      const Result<CsvTable::Row> row = reader.next();
      if (!row || row->line > kMaxTitleLines || row->cells.size() > 1000) break;
      CsvTable table{.delimiter = delimiter};
      for (const std::string& cell : row->cells) table.header.push_back(column_name(cell));
      const auto present = [&](const CsvTable::Names& names) { return table.column(names).has_value(); };
      if (table.header.empty() || !std::all_of(required.begin(), required.end(), present)) continue;
      if (!widest || table.header.size() > widest->second.header.size()) widest.emplace(reader, std::move(table));
      break;
    }
  }
  if (widest) return read_rows(widest->first, std::move(widest->second));
  std::vector<std::string> wanted;
  wanted.reserve(required.size());
  for (const CsvTable::Names& names : required) wanted.push_back(names.front());
  return Error{"no header row was found; it needs the columns " + join(wanted, ", ")};
}

}  // namespace migrate
