#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/procedure.hpp"
#include "steps/http/request.hpp"

namespace migrate::steps {
namespace {

void fetch(Procedure& procedure) {
  const Params& params = procedure.params();
  const auto& url = params.text("url");
  const auto& result = procedure.run(http::get_command(params, url));
  const auto response = procedure.need(http::read_response(result), http::remedy_for_no_response(procedure.host()));
  HostReport report(procedure.done(), procedure.host());
  report.measure("status", static_cast<double>(response.status));
  report.measure("seconds", response.seconds);
  if (response.status != params.integer("status"))
    return report.error(fmt::format("{} answered {}, not {}", url, response.status, params.integer("status")),
                        "Read the service's log. Redirects are not followed.");
  for (const auto& expression : params.list("matches"))
    if (!procedure.need(Pattern::compile(expression), "Mend `matches`.").found_in(response.body))
      report.error(fmt::format("the answer from {} does not match '{}'", url, expression),
                   "The step's output holds the whole answer.");
}

std::optional<Error> check(const Params& params) {
  for (const auto& expression : params.list("matches"))
    if (const auto compiled = Pattern::compile(expression); !compiled) return compiled.error();
  return http::check_request(params);
}

Names programs(const Params&) { return {"curl"}; }

}  // namespace

Kind http_check_kind() {
  return {
      .name = "http.check",
      .summary = "Fetches a URL from each host, and checks the status and the body",
      .scope = Scope::each_host,
      .params = http::request_params(
          "what to fetch",
          {{.name = "status", .type = ParamType::integer, .help = "the status expected", .fallback = 200},
           {.name = "matches", .type = ParamType::list, .help = "regular expressions that the body must all match"}}),
      .metrics = {{.name = "status", .help = "the HTTP status"},
                  {.name = "seconds", .unit = "s", .better = Better::lower, .help = "how long the request took"}},
      .tested_against = "real curl and Prometheus 2.42",
      .next = follow<fetch>,
      .check = check,
      .programs = programs,
  };
}

}  // namespace migrate::steps
