#pragma once

#include <string>
#include <vector>

#include "steps/framework/kind.hpp"

namespace migrate::steps::http {

struct Response {
  int status = 0;
  double seconds = 0;
  std::string body;
};

// A GET with curl, by the parameters below. `fields` are added to the URL's query.
Command get_command(const Params& params, const std::string& url, const Variables& fields = {});
Result<Response> read_response(const CommandResult& result);
std::string remedy_for_no_response(const std::string& host);

// `url`, the kind's own, and then the credentials and `time_limit`.
std::vector<ParamSpec> request_params(std::string url_help, const std::vector<ParamSpec>& own);
std::optional<Error> check_request(const Params& params);

}  // namespace migrate::steps::http
