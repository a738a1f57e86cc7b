#pragma once

#include <string>
#include <vector>

#include "steps/common/procedure.hpp"

namespace migrate::steps::http {

struct Response {
  int status = 0;
  double seconds = 0;
  std::string body;
};

// A GET with curl from the step's host, by the parameters below. `query` becomes the URL's parameter of that name.
Response get(Procedure& procedure, const std::string& url, const std::string& query = "");

// `url`, `token`, `ca_file` and `time_limit`, then the kind's own.
std::vector<ParamSpec> request_params(std::string url_help, const std::vector<ParamSpec>& own);
std::optional<Error> check_request(const Params& params);

}  // namespace migrate::steps::http
