#include "steps/nccl/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace migrate::steps::nccl {
namespace {

using Words = std::vector<std::string_view>;
using Cells = std::vector<std::optional<double>>;

bool is_count(std::string_view word) { return word.find_first_not_of("0123456789") == std::string_view::npos; }

// Where "size count type" begins; launchers put all manner of labels before it.
std::optional<std::size_t> row_start(const Words& words) {
  static const Pattern type(R"(\A(?:u?int\d*|b?float\d*|half|double|char|b?fp?8\w*)\z)");
  for (std::size_t at = 0; at + 2 < words.size(); ++at) {
    if (is_count(words[at]) && is_count(words[at + 1]) && type.found_in(words[at + 2])) return at;
  }
  return std::nullopt;
}

// The cells from `at` up to the first word that is none. Another program's message may be glued to the last.
Cells cells_from(const Words& words, std::size_t at) {
  static const Pattern cell(R"(\A(?:N/A|\d+(?:\.\d+)?(?:e[-+]\d+)?))");
  Cells cells;
  for (; at < words.size(); ++at) {
    const auto found = cell.search(words[at]);
    if (!found) break;
    cells.push_back(parse_number((*found)[0]));
    if ((*found)[0].size() != words[at].size()) break;
  }
  return cells;
}

// The rest of an interrupted row: time, two bandwidths and an error count at least.
Cells continued_cells(const Words& words) {
  constexpr std::size_t kCellsInHalfRow = 4;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (!parse_number(words[at])) continue;
    if (Cells cells = cells_from(words, at); cells.size() >= kCellsInHalfRow) return cells;
  }
  return {};
}

}  // namespace

bool names_reduction(std::string_view operation) {
  return operation == "sum" || operation == "prod" || operation == "max" || operation == "min" || operation == "avg" ||
         operation == "mulsum";
}

std::optional<Error> Table::read(std::string_view line) {
  const Words words = split_words(line);
  if (contains(line, "algbw") && !in_row()) {
    read_header(words);
    return std::nullopt;
  }
  Cells cells;
  if (const auto start = row_start(words)) {
    if (columns_.empty()) return Error{"has results but no column header"};
    if (in_row()) return Error{fmt::format("has a garbled row at {}", format_bytes(*size_))};
    const auto size = parse_integer(words[*start]);
    if (!size) return Error{"has a row of an impossible size"};
    size_ = static_cast<std::uint64_t>(*size);
    cells = cells_from(words, skip_description(words, *start + 3));
  } else if (in_row()) {
    cells = continued_cells(words);
  }
  append(cells_, cells);
  return in_row() && cells_.size() >= columns_.size() ? end_row() : std::nullopt;
}

void Table::read_header(const Words& words) {
  const auto first = std::ranges::find_if(words, [](auto word) { return word == "time" || word == "cputime"; });
  has_operation_ = has(words, "redop") || has(words, "op");
  has_root_ = has(words, "root");
  columns_.assign(first, words.end());
  while (!columns_.empty() && columns_.back() != "#wrong" && columns_.back() != "error" && columns_.back() != "res")
    columns_.pop_back();
}

// Old versions leave the operation blank where the collective has none.
std::size_t Table::skip_description(const Words& words, std::size_t at) {
  if (has_operation_ && at < words.size() && !parse_number(words[at])) reduces_ = names_reduction(words[at++]);
  return has_root_ ? at + 1 : at;
}

std::optional<Error> Table::end_row() {
  Row row{.size = *size_};
  Cells bus;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const std::string& column = columns_[i];
    if (column == "algbw" && bus.empty()) row.algbw = cells_[i].value_or(0);
    if (column == "busbw") bus.push_back(cells_[i]);
    // The old `error` column is the largest rounding error, which need not be zero.
    if ((column == "#wrong" || column == "error" || column == "res") && cells_[i]) row.checked = true;
    if (column == "#wrong" && cells_[i].value_or(0) != 0) {
      return Error{fmt::format("computed {} wrong values at {}", format_number(*cells_[i]), format_bytes(row.size))};
    }
  }
  if (bus.empty() || !bus.front()) return Error{fmt::format("has no bus bandwidth at {}", format_bytes(row.size))};
  row.busbw = *bus.front();
  if (bus.size() > 1) row.busbw_in_place = bus[1];
  rows_.push_back(row);
  size_.reset();
  cells_.clear();
  return std::nullopt;
}

}  // namespace migrate::steps::nccl
