#include "steps/http/request.hpp"

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/sections.hpp"
#include "steps/http/get.sh.hpp"

namespace migrate::steps::http {

Response get(Procedure& procedure, const std::string& url, const std::string& query) {
  const Params& params = procedure.params();
  const auto seconds = seconds_in(params.duration("time_limit"));
  const auto& result = procedure.run({.key = "get",
                                      .script = sectioned(embedded::steps_http_get_sh),
                                      .env = {{"URL", url},
                                              {"QUERY", query},
                                              {"TOKEN", params.text("token")},
                                              {"CA_FILE", params.text("ca_file")},
                                              {"SECONDS_ALLOWED", format_number(seconds)}}});
  const std::string remedy =
      "Check the address, and that the service is up and can be reached from " + procedure.host() + ".";
  std::string output = procedure.need(sole_output(result, "curl"), remedy);
  static const Pattern last_line(R"(\n@@status (\d{3}) ([\d.]+)\n\z)");
  const auto match = last_line.search(output);
  if (!match) procedure.fail("the output of curl is cut off", remedy);
  return {.status = static_cast<int>(parse_number((*match)[1]).value_or(0)),
          .seconds = parse_number((*match)[2]).value_or(0),
          .body = output.substr(0, output.size() - (*match)[0].size())};
}

std::vector<ParamSpec> request_params(std::string url_help, const std::vector<ParamSpec>& own) {
  std::vector<ParamSpec> specs{
      {.name = "url", .help = std::move(url_help), .required = true},
      {.name = "token", .help = "a bearer token; take it from a secret"},
      {.name = "ca_file", .help = "a file on the host with the certificates to trust"},
      {.name = "time_limit", .type = ParamType::duration, .help = "for the whole request", .fallback = "30s"}};
  specs.insert(specs.begin() + 1, own.begin(), own.end());
  return specs;
}

std::optional<Error> check_request(const Params& params) {
  const auto& url = params.text("url");
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    return Error{"'url' must begin with http:// or https://"};
  if (params.duration("time_limit") <= Duration(0)) return Error{"'time_limit' must be above zero"};
  return std::nullopt;
}

}  // namespace migrate::steps::http
