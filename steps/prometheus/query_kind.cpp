#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/procedure.hpp"
#include "steps/http/request.hpp"
#include "steps/prometheus/instant_query.hpp"

namespace migrate::steps {
namespace {

Value::List ask(Procedure& procedure) {
  const Params& params = procedure.params();
  const auto& result = procedure.run(prometheus::query_command(params, params.text("query")));
  const auto series = prometheus::read_series(result, procedure.host());
  if (!series) procedure.fail(series.error().message, series.error().remedy);
  return *series;
}

std::string subject_of(const Value& labels) {
  Words pairs;
  for (const auto& [name, value] : labels.entries()) pairs.push_back(printable(name + "=" + value.text()));
  return join(pairs, ",");
}

// "gpu01.example.org:9400" names gpu01, and so does its address.
bool names_host(std::string_view label, const Host& host) {
  const auto name = label.substr(0, label.rfind(':'));
  return name == host.name || name.starts_with(host.name + ".") || name == address_of(host);
}

void require_every_node(Procedure& procedure, const Value::List& series) {
  const auto& label = procedure.params().text("label");
  Words silent;
  for (const auto* node : procedure.params().hosts("nodes"))
    if (std::ranges::none_of(series, [&](const Value& one) { return names_host(one["metric"][label].text(), *node); }))
      silent.push_back(node->name);
  if (!silent.empty())
    procedure.report(Severity::error, fmt::format("no series has the label {} of {}", label, fold_nodes(silent)),
                     "Start their exporters, and add them to Prometheus's targets.");
}

void query(Procedure& procedure) {
  const auto series = ask(procedure);
  procedure.measure("series", static_cast<double>(series.size()));
  for (const auto& one : series) procedure.measure("value", prometheus::sample_of(one), subject_of(one["metric"]));
  if (series.empty() && !procedure.params().flag("allow_empty"))
    procedure.fail("the query matched no series",
                   "Try the query in Prometheus, and check that its targets are up. Where none is the good answer, set "
                   "`allow_empty`.");
  require_every_node(procedure, series);
}

Names programs(const Params&) { return {"curl"}; }

}  // namespace

Kind prometheus_query_kind() {
  return {
      .name = "prometheus.query",
      .summary = "Asks Prometheus an instant query, so that a gate can judge live metrics",
      .params = http::request_params(
          "the server's address, such as http://prometheus:9090",
          {{.name = "query", .help = "PromQL", .required = true},
           {.name = "nodes", .type = ParamType::hosts, .help = "hosts that must each have a series"},
           {.name = "label", .help = "the label that holds a series' host", .fallback = "instance"},
           {.name = "allow_empty",
            .type = ParamType::flag,
            .help = "no series is an answer; judge `series`",
            .fallback = false}}),
      .metrics = {{.name = "value", .help = "one for each series, named by its labels"},
                  {.name = "series", .help = "how many there are"}},
      .tested_against = "real curl and Prometheus 2.42",
      .next = follow<query>,
      .check = http::check_request,
      .programs = programs,
  };
}

}  // namespace migrate::steps
