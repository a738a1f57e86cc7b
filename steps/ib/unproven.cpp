#include "steps/ib/unproven.hpp"

#include <algorithm>

#include "base/csv.hpp"
#include "base/text.hpp"

namespace migrate::steps::ib {

std::size_t count_unproven(std::string_view plan_csv) {
  const auto table = read_csv(plan_csv, {{kProofColumn}});
  if (!table) return 0;
  const std::size_t column = *table->column({kProofColumn});
  return static_cast<std::size_t>(std::ranges::count_if(
      table->rows, [&](const CsvTable::Row& row) { return contains(to_lower(row.cells[column]), kUnproven); }));
}

}  // namespace migrate::steps::ib
