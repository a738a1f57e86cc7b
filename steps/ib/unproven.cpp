#include "steps/ib/unproven.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::ib {

// In any column and any form of table, so that no change to the header can make the rows count as proven.
std::size_t count_unproven(std::string_view plan_csv) {
  static const Pattern cell(fmt::format(R"((?i)(\A|[,;\t|:])[^\w,;\t]*{}[^\w,;\t]*(\z|[,;\t|]))", kUnproven));
  return static_cast<std::size_t>(std::ranges::count_if(
      split_lines(plan_csv), [](std::string_view row) { return !row.starts_with("# ") && cell.found_in(row); }));
}

}  // namespace migrate::steps::ib
