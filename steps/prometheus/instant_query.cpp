#include "steps/prometheus/instant_query.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/http/request.hpp"

namespace migrate::steps::prometheus {
namespace {

constexpr const char* kTryQuery = "Try the query in Prometheus, and check that its targets are up.";

Finding refusal(std::string message, std::string remedy) {
  return {.message = std::move(message), .remedy = std::move(remedy)};
}

}  // namespace

Command query_command(const Params& params, const std::string& query, std::optional<double> at) {
  std::string base = params.text("url");
  while (base.ends_with('/')) base.pop_back();
  Variables fields{{"query", query}};
  if (at) fields.emplace_back("time", fmt::format("{:.3f}", *at));
  return http::get_command(params, base + "/api/v1/query", fields);
}

Result<Value::List, Finding> read_series(const CommandResult& result, const std::string& asked_from) {
  const auto response = http::read_response(result);
  if (!response) return refusal(response.error().message, http::remedy_for_no_response(asked_from));
  const auto parsed = parse_json(response->body);
  const Value answer = parsed ? *parsed : Value();
  if (response->status != 200 || answer["status"].text() != "success") {
    const bool denied = response->status == 401 || response->status == 403;
    return refusal(fmt::format("Prometheus answered {}: {}", response->status,
                               excerpt_of(answer["error"].is_null() ? response->body : answer["error"].text())),
                   denied ? "Give the step credentials that this server accepts." : kTryQuery);
  }
  // Thanos and the like warn when a store did not answer, and still say "success".
  if (!answer["warnings"].items().empty())
    return refusal("the answer may be partial: " + printable(answer["warnings"].items().front().text()), kTryQuery);
  // VictoriaMetrics' cluster gives no warning, only this mark.
  if (answer["isPartial"].text() == "true")
    return refusal("the answer is partial: the server marks it isPartial",
                   "Bring back the storage nodes that did not answer.");
  const Value& data = answer["data"];
  if (data["resultType"].text() == "scalar") return Value::List{Value().set("value", data["result"])};
  if (data["resultType"].text() != "vector" || !data["result"].is_list())
    return refusal(
        fmt::format("the query gives a {}, not one number for each series", printable(data["resultType"].text())),
        "Wrap a range in a function such as max_over_time().");
  return data["result"].items();
}

Reading sample_of(const Value& series) {
  const auto& sample = series["value"].items();
  const std::string text = sample.size() == 2 ? sample[1].text() : "";
  if (const auto number = parse_number(text)) return *number;
  return Missing{fmt::format("Prometheus gave '{}'", printable(text))};
}

}  // namespace migrate::steps::prometheus
