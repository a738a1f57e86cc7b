#include "steps/http/request.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/procedure.hpp"
#include "steps/common/sections.hpp"
#include "steps/http/get.sh.hpp"

namespace migrate::steps::http {
namespace {

// For a place between the quotes of curl's configuration.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    if (letter == '\n' || letter == '\r') {
      safe += letter == '\n' ? "\\n" : "\\r";
      continue;
    }
    if (letter == '\\' || letter == '"') safe += '\\';
    safe += letter;
  }
  return safe;
}

// curl takes what follows a bare colon in a certificate's path for a password.
std::string certificate_path(std::string_view path) {
  std::string safe;
  for (const char letter : path) {
    if (letter == '\\' || letter == ':') safe += '\\';
    safe += letter;
  }
  return safe;
}

std::string configuration(const Params& params, const std::string& url, const Variables& fields) {
  std::string lines = fields.empty() ? "" : "get\n";
  const auto add = [&](std::string_view option, std::string_view value) {
    if (!value.empty()) lines += fmt::format("{} = \"{}\"\n", option, escaped(value));
  };
  add("url", url);
  add("max-time", format_number(seconds_in(params.duration("time_limit"))));
  for (const auto& [name, value] : fields) add("data-urlencode", fmt::format("{}={}", name, value));
  if (!params.text("token").empty()) add("header", fmt::format("Authorization: Bearer {}", trim(params.text("token"))));
  if (params.has("password")) add("user", params.text("user") + ":" + params.text("password"));
  for (const auto& [name, value] : params.value("headers").entries())
    add("header", fmt::format("{}: {}", name, trim(value.text())));
  add("cacert", params.text("ca_file"));
  add("cert", certificate_path(params.text("cert_file")));
  add("key", params.text("key_file"));
  add("pass", params.text("key_password"));
  return lines;
}

bool is_one_line(std::string_view text) { return trim(text).find_first_of("\r\n") == std::string_view::npos; }

// No message quotes a value, which may be a secret.
std::optional<Error> check_credentials(const Params& params) {
  static const Pattern header_name(R"(\A[\w!#$%&'*+.^|~-]+\z)");
  int ways = 0;
  for (const char* way : {"token", "token_file", "password", "password_file"}) ways += params.text(way).empty() ? 0 : 1;
  if (ways > 1) return Error{"give only one of 'token', 'token_file', 'password' and 'password_file'"};
  if (params.has("user") != (params.has("password") || params.has("password_file")))
    return Error{"'user' goes with 'password' or 'password_file'"};
  if (contains(params.text("user"), ":")) return Error{"'user' cannot hold a colon"};
  if (!params.has("cert_file") && (params.has("key_file") || params.has("key_password")))
    return Error{"'key_file' and 'key_password' need 'cert_file'"};
  if (!is_one_line(params.text("token"))) return Error{"'token' must be one line"};
  for (const auto& [name, value] : params.value("headers").entries()) {
    if (!header_name.found_in(name)) return Error{"'headers' must map names, such as X-Scope-OrgID, to values"};
    if (!is_one_line(value.text())) return Error{fmt::format("the header {} must be one line", name)};
  }
  return std::nullopt;
}

}  // namespace

Command get_command(const Params& params, const std::string& url, const Variables& fields) {
  return {.key = "get",
          .script = sectioned(embedded::steps_http_get_sh),
          .env = {{"REQUEST", configuration(params, url, fields)},
                  {"TOKEN_FILE", params.text("token_file")},
                  {"PASSWORD_FILE", params.text("password_file")},
                  {"ESCAPED_USER", escaped(params.text("user"))}}};
}

Result<Response> read_response(const CommandResult& result) {
  static const Pattern last_line(R"(\n@@status (\d{3}) ([\d.]+)\n\z)");
  const auto output = sole_output(result, "curl");
  if (!output) return output.error();
  const auto match = last_line.search(*output);
  if (!match) return Error{"the output of curl is cut off"};
  return Response{.status = static_cast<int>(parse_number((*match)[1]).value_or(0)),
                  .seconds = parse_number((*match)[2]).value_or(0),
                  .body = output->substr(0, output->size() - (*match)[0].size())};
}

std::string remedy_for_no_response(const std::string& host) {
  return "Check the address, and that the service is up and can be reached from " + host + ".";
}

std::vector<ParamSpec> request_params(std::string url_help, const std::vector<ParamSpec>& own) {
  std::vector<ParamSpec> specs{
      {.name = "url", .help = std::move(url_help), .required = true},
      {.name = "token", .help = "a bearer token; take it from a secret"},
      {.name = "token_file", .help = "a file on the host that holds the token"},
      {.name = "user", .help = "for basic authentication"},
      {.name = "password", .help = "that user's; take it from a secret"},
      {.name = "password_file", .help = "a file on the host that holds the password"},
      {.name = "headers", .type = ParamType::map, .help = "further headers; a value may be a secret"},
      {.name = "ca_file", .help = "a file on the host with the certificates to trust"},
      {.name = "cert_file", .help = "a file on the host with a client certificate"},
      {.name = "key_file", .help = "a file on the host with its key, unless that is in the same file"},
      {.name = "key_password", .help = "of that key; take it from a secret"},
      {.name = "time_limit", .type = ParamType::duration, .help = "for the whole request", .fallback = "30s"}};
  specs.insert(specs.begin() + 1, own.begin(), own.end());
  return specs;
}

std::optional<Error> check_request(const Params& params) {
  const auto& url = params.text("url");
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    return Error{"'url' must begin with http:// or https://"};
  if (params.duration("time_limit") <= Duration(0)) return Error{"'time_limit' must be above zero"};
  return check_credentials(params);
}

}  // namespace migrate::steps::http
