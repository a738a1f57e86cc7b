#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/host_names.hpp"
#include "steps/http/request.hpp"

namespace migrate::steps {
namespace {

const std::string kTryQuery = "Try the query in Prometheus, and check that its targets are up.";

Value::List ask(Procedure& procedure) {
  std::string base = procedure.params().text("url");
  while (base.ends_with('/')) base.pop_back();
  const auto response = http::get(procedure, base + "/api/v1/query", procedure.params().text("query"));
  const auto parsed = parse_json(response.body);
  const Value answer = parsed ? *parsed : Value();
  if (response.status != 200 || answer["status"].text() != "success")
    procedure.fail(fmt::format("Prometheus answered {}: {}", response.status,
                               excerpt_of((answer["error"].is_null() ? response.body : answer["error"].text()))),
                   kTryQuery);
  // Thanos and the like warn when a store did not answer, and still say "success".
  if (!answer["warnings"].items().empty())
    procedure.fail("the answer may be partial: " + printable(answer["warnings"].items().front().text()), kTryQuery);
  // VictoriaMetrics' cluster gives no warning, only this mark.
  if (answer["isPartial"].text() == "true")
    procedure.fail("the answer is partial: the server marks it isPartial",
                   "Bring back the storage nodes that did not answer.");
  const Value& data = answer["data"];
  if (data["resultType"].text() == "scalar") return {Value().set("value", data["result"])};
  if (data["resultType"].text() != "vector" || !data["result"].is_list())
    procedure.fail(
        fmt::format("the query gives a {}, not one number for each series", printable(data["resultType"].text())),
        "Wrap a range in a function such as max_over_time().");
  return data["result"].items();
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
  for (const auto& one : series) {
    const auto& sample = one["value"].items();
    const std::string text = sample.size() == 2 ? sample[1].text() : "";
    const auto number = parse_number(text);
    procedure.measure("value",
                      number ? Reading(*number) : Missing{fmt::format("Prometheus gave '{}'", printable(text))},
                      subject_of(one["metric"]));
  }
  if (series.empty() && !procedure.params().flag("allow_empty"))
    procedure.fail("the query matched no series", kTryQuery + " Where none is the good answer, set `allow_empty`.");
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
