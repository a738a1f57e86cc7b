// One target for each format in the catalog, and for what the kinds read besides.

#include <algorithm>
#include <cmath>
#include <set>

#include "steps/common/sections.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"
#include "steps/ib/cable_plan.hpp"
#include "steps/roce/snapshot.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

// A first line such as "size=8G" sets that option.
Value take_options(const steps::Format& format, std::string_view& input) {
  const auto line = input.substr(0, input.find('\n'));
  for (const std::string& option : format.options) {
    if (!line.starts_with(option + "=")) continue;
    input.remove_prefix(line.size());
    return Value::Map{{option, line.substr(option.size() + 1)}};
  }
  return {};
}

void read_as(const steps::Format& format, std::string_view input) {
  const Value options = take_options(format, input);
  const auto measurements = format.read(input, options);
  if (!measurements) return require(!measurements.error().message.empty(), "a refusal gives its cause");
  require((!input.empty() || format.name == "lines") && !measurements->empty(), "what is accepted has something in it");
  std::set<std::pair<std::string, std::string>> seen;
  for (const steps::Measurement& measurement : *measurements) {
    const auto* number = std::get_if<double>(&measurement.value);
    require(number == nullptr || std::isfinite(*number), "a number is finite: " + measurement.metric);
    require(
        format.metrics.empty() || std::ranges::count(format.metrics, measurement.metric, &steps::MetricSpec::name) == 1,
        "a metric is declared: " + measurement.metric);
    require(seen.emplace(measurement.metric, measurement.subject).second,
            "a subject has one value: " + measurement.metric);
  }
}

const std::vector<Target> formats = [] {
  std::vector<Target> targets;
  for (const steps::Format& format : steps::all_formats())
    targets.emplace_back(format.name, [&format](std::string_view input) { read_as(format, input); });
  return targets;
}();

const Target cable_plan("cable-plan", [](std::string_view input) {
  const auto plan = steps::ib::read_cable_plan(input, std::nullopt);
  require(plan ? !plan->empty() : !plan.error().message.empty(), "a plan has cables, or a refusal its cause");
});

const Target roce_counters("roce-counters", [](std::string_view input) {
  if (const auto snapshot = steps::roce::read_snapshot(input))
    require(*steps::roce::read_snapshot(steps::roce::write_snapshot(*snapshot)) == *snapshot, "a snapshot reads back");
  if (const auto counters = steps::roce::read_counters(input); counters && !counters->empty())
    require(static_cast<bool>(steps::roce::read_snapshot(steps::roce::write_snapshot({{"a", *counters}}))),
            "counters make a snapshot");
});

const Target sections("sections", [](std::string_view input) {
  const auto read = steps::Sections::read({.out = std::string(input)}, "the script");
  require(!read || input.find("@@migrate end") != std::string_view::npos, "output without its end mark is refused");
});

}  // namespace
}  // namespace migrate::fuzz
