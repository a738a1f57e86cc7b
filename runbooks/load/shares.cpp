#include "runbooks/load/shares.hpp"

#include <fmt/core.h>

#include <cmath>

namespace migrate::load {

Result<Share> parse_share(std::string_view text) {
  const Result<Quantity> quantity = parse_quantity(text);
  if (quantity && quantity->number >= 0) {
    const double number = quantity->number;
    if (quantity->unit == "%" && number <= 100) return Share{number, true};
    if (quantity->unit.empty() && number == std::floor(number) && number <= 1e9) return Share{number, false};
  }
  return Error{fmt::format("'{}' is not a number of hosts or items, or a percentage such as 10%", text)};
}

std::vector<Share> read_batch(const Record& record) {
  std::vector<Share> sizes;
  for (const std::string& text : record.texts("batch")) {
    const Result<Share> size = parse_share(text);
    if (size && size->amount > 0) {
      sizes.push_back(*size);
    } else {
      record.error("batch", size ? "a batch cannot be empty" : "batch: " + size.error().message);
    }
  }
  return sizes;
}

}  // namespace migrate::load
