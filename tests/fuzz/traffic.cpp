// What routers and Prometheus answer, and the weights that follow from it.

#include <cmath>

#include "base/json.hpp"
#include "steps/prometheus/instant_query.hpp"
#include "steps/traffic/haproxy_state.hpp"
#include "steps/traffic/http_route.hpp"
#include "steps/traffic/weights.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

using steps::traffic::route_patch;
using steps::traffic::Sides;
using steps::traffic::Table;

const Sides kSides{{"cloud*"}, {"colo*"}};

void shift(const Table& table) {
  require(!table.targets.empty(), "a table has targets");
  for (const int percent : {0, 1, 50, 99, 100}) {
    const auto shifted = with_share(table, table, percent);
    require(!shifted || std::abs(new_share(*shifted).value_or(-1) - percent) < 0.5, "the weights give the share");
  }
}

const Target haproxy("haproxy-state", [](std::string_view input) {
  if (const auto table = read_haproxy_state(input, kSides)) shift(*table);
});

const Target route("http-route", [](std::string_view input) {
  const auto value = parse_json(input);
  const auto tables = value ? read_route(*value, kSides) : value.error();
  if (!tables) return;
  for (const Table& table : *tables) {
    shift(table);
    require(static_cast<bool>(parse_json(to_json(route_patch({{table, table}})))), "a patch is JSON");
  }
});

const Target answer("prometheus-answer", [](std::string_view input) {
  const std::string out = "@@migrate begin get\n" + std::string(input) +
                          "\n@@status 200 0.1\n\n@@migrate errors\n\n@@migrate exit 0\n@@migrate end\n";
  const auto series = steps::prometheus::read_series({.out = out}, "login");
  if (!series) return require(!series.error().remedy.empty(), "a refusal has a remedy");
  for (const Value& one : *series) {
    const steps::Reading sample = steps::prometheus::sample_of(one);
    require(!std::holds_alternative<double>(sample) || std::isfinite(std::get<double>(sample)), "a sample is finite");
  }
});

}  // namespace
}  // namespace migrate::fuzz
