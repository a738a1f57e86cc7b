#include "orchestrator/engine/gate/quantities.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace migrate::engine {
namespace {

bool is_unit(const std::string& word) {
  // One of each dimension.
  static constexpr std::array kUnits{"s", "B", "B/s", "W",   "Hz", "T/s", "IOPS", "flops", "%",   "C",  "°F",
                                     "V", "A", "VA",  "kVA", "J",  "kWh", "rpm",  "RPM",   "dBm", "dB", "x"};
  const auto converts = [&](const char* unit) { return static_cast<bool>(convert({1, word}, unit)); };
  return contains(word, "/") || std::ranges::any_of(kUnits, converts);
}

}  // namespace

Result<Quantity> quantity_of(const Sample& sample, const std::string& named) {
  if (const auto* number = std::get_if<double>(&sample.value)) return Quantity{*number, sample.unit};
  if (const auto* missing = std::get_if<steps::Missing>(&sample.value)) return Error{missing->reason};
  auto quantity = parse_quantity(text_of(sample.value));
  if (!quantity) return Error{"it is not a number"};
  std::string& unit = quantity->unit;
  if (unit.empty()) unit = sample.unit;
  if (unit == sample.unit || unit == named || is_unit(unit)) return quantity;
  return Error{fmt::format("it is not a number: '{}' is no unit", unit)};
}

Result<double> in_unit_of(const Sample& sample, const Quantity& measured, const Quantity& other, const char* what) {
  if (other.unit.empty() && measured.unit != sample.unit && measured.unit != "%") {
    return Error{fmt::format("it has a unit, and {} has none", what)};
  }
  return convert(other, measured.unit);
}

}  // namespace migrate::engine
