#include "orchestrator/report/line_diff.hpp"

#include <algorithm>

namespace migrate::report {

std::vector<LineChange> diff_lines(const Lines& common, const Lines& odd) {
  constexpr std::size_t kMostCells = 4'000'000;
  const auto head = static_cast<std::size_t>(std::ranges::mismatch(common, odd).in1 - common.begin());
  std::size_t rows = common.size() - head;
  std::size_t columns = odd.size() - head;
  for (; rows > 0 && columns > 0 && common[head + rows - 1] == odd[head + columns - 1]; --rows) --columns;
  const bool align = rows * columns <= kMostCells;
  std::vector<std::vector<int>> shared(align ? rows + 1 : 0, std::vector<int>(columns + 1));
  for (std::size_t row = rows; align && row-- > 0;) {
    for (std::size_t column = columns; column-- > 0;) {
      shared[row][column] = common[head + row] == odd[head + column]
                                ? shared[row + 1][column + 1] + 1
                                : std::max(shared[row + 1][column], shared[row][column + 1]);
    }
  }
  std::vector<LineChange> changes;
  for (std::size_t row = 0, column = 0; row < rows || column < columns;) {
    if (align && row < rows && column < columns && common[head + row] == odd[head + column]) {
      ++row;
      ++column;
    } else if (row < rows && (column == columns || !align || shared[row + 1][column] >= shared[row][column + 1])) {
      changes.push_back({false, common[head + row++]});
    } else {
      changes.push_back({true, odd[head + column++]});
    }
  }
  return changes;
}

}  // namespace migrate::report
