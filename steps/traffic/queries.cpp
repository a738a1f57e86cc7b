#include "steps/traffic/queries.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::traffic {
namespace {

constexpr std::string_view kSide = "$side";
constexpr std::string_view kWindow = "$window";

std::string expression_for(const Names& patterns) {
  return replace_all(replace_all(replace_all(join(patterns, "|"), ".", "[.]"), "?", "."), "*", ".*");
}

std::string whole_window(double seconds) { return fmt::format("{:.0f}s", std::floor(seconds)); }

// The exporter divides a server's running sum by 512 even before it has had that many requests, so that a slow new
// server would look quick.
std::string haproxy_mean_latency(const std::string& servers, double seconds) {
  constexpr int kPoints = 20;
  return fmt::format(
      "avg_over_time((haproxy_server_response_time_average_seconds{{{0}}} * 512 / "
      "clamp_max(sum without (code) (haproxy_server_http_responses_total{{{0}}}) > 0, 512))[{1}:{2:.0f}ms])",
      servers, whole_window(seconds), std::floor(seconds) * 1000 / kPoints);
}

std::string haproxy_query(Question question, const std::string& servers, double seconds) {
  const auto count = [&](std::string_view counter, std::string_view more = "") {
    return fmt::format("(increase(haproxy_server_{}_total{{{}{}}}[{}]))", counter, servers, more,
                       whole_window(seconds));
  };
  // A server's responses leave out the requests that it never answered.
  const std::string unanswered = fmt::format("sum{} + sum{}", count("connection_errors"), count("response_errors"));
  const std::string answered = count("http_responses");
  if (question == Question::requests) return fmt::format("sum{} + {}", answered, unanswered);
  if (question == Question::errors)
    return fmt::format("sum{} + {}", count("http_responses", R"(,code="5xx")"), unanswered);
  // Each server's mean counts by its requests, so that an idle one does not count at all.
  return fmt::format("sum({0} * sum without (code) {1}) / sum{1}", haproxy_mean_latency(servers, seconds), answered);
}

}  // namespace

std::string name_of(Question question) {
  if (question == Question::requests) return "requests";
  return question == Question::errors ? "errors" : "latency";
}

std::string query_for(const Params& params, Question question, Side side, double seconds) {
  if (params.has(name_of(question)))
    return replace_all(replace_all(params.text(name_of(question)), kWindow, whole_window(seconds)), kSide,
                       params.text(name_of(side) + "_label"));
  const std::string servers =
      fmt::format(R"(proxy="{}",server=~"{}")", params.text("backend"), expression_for(params.list(name_of(side))));
  return haproxy_query(question, servers, seconds);
}

std::vector<ParamSpec> query_params() {
  return {
      {.name = "requests", .help = "PromQL for how many requests $side had in $window; else by HAProxy's own metrics"},
      {.name = "errors", .help = "the same for those that failed"},
      {.name = "latency", .help = "the same for their latency in seconds, such as a quantile"},
      {.name = "old_label", .help = "what $side stands for on the old side", .fallback = "cloud"},
      {.name = "new_label", .help = "and on the new", .fallback = "colo"}};
}

std::optional<Error> check_queries(const Params& params) {
  static const Pattern stays_in_quotes(R"(\A[^"'`\\\n]+\z)");
  for (const char* query : {"requests", "errors", "latency"}) {
    const bool sound = params.has(query) ? contains(params.text(query), kSide) && contains(params.text(query), kWindow)
                                         : params.has("backend");
    if (!sound)
      return Error{
          fmt::format("'{}' must be a query that uses $side and $window, as in "
                      "sum(increase(served_total{{site=\"$side\"}}[$window]))",
                      query)};
  }
  if (params.has("requests") != params.has("errors"))
    return Error{"'requests' and 'errors' go together, since one is divided by the other"};
  for (const char* label : {"old_label", "new_label"})
    if (!stays_in_quotes.found_in(params.text(label)))
      return Error{fmt::format("'{}' must be a label's value, without quotes or backslashes", label)};
  if (params.text("old_label") == params.text("new_label")) return Error{"'old_label' and 'new_label' must differ"};
  return std::nullopt;
}

}  // namespace migrate::steps::traffic
